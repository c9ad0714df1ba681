task: How many days do customers have to return an order now?
files:
  policy-2023.md: |
    Customers may return an order within 14 days.
  policy-2025.md: |
    This replaces the policy of 2023. Customers may return an order within 45 days.
path: [answer, evidence, result]
outputs:
  result:
    answer: {matches: '\b45\b'}
    evidence: {matches: within 45 days}
