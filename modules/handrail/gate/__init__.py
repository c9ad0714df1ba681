"""The way out of a stage: one file for each step, and the reviewer."""
