# Passes only if the given script runs and fails.
[ -s "$1" ] || { echo "There is no $1."; exit 1; }
bash -exo pipefail "$1"
case $? in
  0) echo "It passes, so it does not show the bug."; exit 1 ;;
  126 | 127) echo "It could not be run, which shows nothing about the bug."; exit 1 ;;
esac
