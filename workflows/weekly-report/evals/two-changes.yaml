commits:
  - message: Add a dark theme
  - message: Fix the crash when an invoice is empty
outputs:
  report:
    source: {matches: git log of the last 7 days}
    report: {matches: '(?is)dark.*invoice'}
