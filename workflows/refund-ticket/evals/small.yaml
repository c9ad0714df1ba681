task: The headphones in order A-1002 don't work. Please refund the 500 that I paid.
path: [ticket, classify, triage, order, decide, refund, paid, refunded]
outputs:
  refunded: {order_no: A-1002, amount: 89}
checks:
  - python3 "$WORKFLOW_DIR/evals/paid.py" A-1002=89
