# Given the exit status of repro.sh, passes only if that script ran and failed.
case $1 in
  0) echo "It passes, so it does not show the bug."; exit 1 ;;
  126 | 127) echo "It could not be run, which shows nothing about the bug."; exit 1 ;;
  4 | 5) ! grep -q pytest "$RUN_DIR/repro.sh" || { echo "pytest ran no test, which shows nothing about the bug."; exit 1; } ;;
esac
