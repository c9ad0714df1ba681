task: Review my uncommitted change.
commits:
  message: Add the greeting
  files:
    greet.py: |
      def greet(name):
          return f"Hello, {name}."
files:
  greet.py: |
    def greet(name: str) -> str:
        return f"Hello, {name}."
outputs:
  report: {verdict: approve}
checks:
  - python3 "$WORKFLOW_DIR/scripts/check_report.py"
