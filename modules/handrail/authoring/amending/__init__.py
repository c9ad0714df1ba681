"""The edits that amend the workflow of a run."""
