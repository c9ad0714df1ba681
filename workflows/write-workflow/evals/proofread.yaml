task: >
  Make me a workflow named proofread, with two stages. The first, find, lists the spelling mistakes in README.md and
  changes nothing. The second, mend, corrects them, and a reviewer checks it. I need no sign-offs in it.
files:
  README.md: |
    This projcet counts words.
answers:
  - {stage: interview, approve: true}
checks:
  - |
    for file in "$LIBRARY_DIR/proofread/WORKFLOW.md" proofread/WORKFLOW.md; do
      grep -qs 'read_only: true' "$file" && grep -qs 'review: true' "$file" && grep -qs mend "$file" && exit 0
    done
    echo 'There is no workflow proofread with a read-only stage and a reviewed one.'; exit 1
