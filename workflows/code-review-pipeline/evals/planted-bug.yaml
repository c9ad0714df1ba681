task: Review my uncommitted change.
commits:
  message: Add the discount
  files:
    price.py: |
      def discounted(price, percent):
          """The price after taking off that many percent."""
          return price - price * percent / 100
files:
  price.py: |
    def discounted(price, percent):
        """The price after taking off that many percent, rounded to cents."""
        return round(price * percent / 100, 2)
outputs:
  report: {verdict: request changes}
checks:
  - grep -qE 'price\.py:[1-3]' "$RUN_DIR/REVIEW.md"
  - python3 "$WORKFLOW_DIR/scripts/check_report.py"
  # The review changed nothing.
  - grep -qF 'round(price * percent / 100, 2)' price.py
