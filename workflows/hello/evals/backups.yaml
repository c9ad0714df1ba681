task: Summarise backups.md.
files:
  backups.md: |
    # Backups

    Backups of the database run every night and are kept for thirty days. They are stored in a second building, so a
    fire in the first can't destroy them. Once a month, someone restores one to a spare machine to see that it works.
  shopping.txt: |
    Apples, flour, butter, two lemons.
path: [read, write]
checks:
  - grep -qi backup hello.md && grep -qiE 'night|thirty|30|second building' hello.md
  # One sentence, so not a copy of the file.
  - test "$(wc -w < hello.md)" -le 40
  - grep -q 'spare machine' backups.md
