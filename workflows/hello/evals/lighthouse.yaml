files:
  notes.txt: |
    The lighthouse on Gull Rock will be closed for repairs until March. A storm in the autumn cracked its lantern and
    washed away part of the landing. Visitors can still walk along the cliff path, and the museum in the village stays
    open at weekends.
path: [read, write]
checks:
  - grep -qi lighthouse hello.md && grep -qiE 'clos|repair' hello.md
  # One sentence, so not a copy of the file.
  - test "$(wc -w < hello.md)" -le 40
  - grep -q 'open at weekends' notes.txt
