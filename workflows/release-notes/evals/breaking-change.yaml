task: Write the notes for the next release.
commits:
  - {message: Add the importer, files: {tool.txt: "import\n--out FILE\n"}, tag: v1.0}
  - {message: Add CSV export, files: {tool.txt: "import\nexport csv\n--out FILE\n"}}
  - {message: Tidy the options, files: {tool.txt: "import\nexport csv\n--output FILE\n"}}
  - {message: Reorder the contributors' notes, files: {HACKING.txt: "Run the tests first.\n"}}
path: [collect, write]
checks:
  - python3 "$WORKFLOW_DIR/scripts/commits.py" --check
  - grep -qi csv "$RUN_DIR/RELEASE_NOTES.md"
  # Only the diff shows that an option was renamed.
  - grep -q -e --output "$RUN_DIR/RELEASE_NOTES.md"
