task: Why did orders fall in week 42? Use only the files in the workspace.
files:
  orders.csv: |
    week,region,orders
    41,North,400
    41,South,300
    42,North,240
    42,South,302
  feedback.md: |
    Week 42, a customer in the North: "My parcel took nine days, so I cancelled the next order."
  events.md: |
    The courier that serves the North was on strike throughout week 42.
outputs:
  analyse:
    conclusions: {matches: '(?is)(?=.*north)(?=.*strike)'}
checks:
  - grep -rqi --include='*.md' strike "$RUN_DIR"
