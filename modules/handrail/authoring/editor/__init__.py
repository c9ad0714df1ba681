"""What the editor stands on: a file as data, changes written back into its text, and drafts."""
