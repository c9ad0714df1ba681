"""Checkpoints of a folder, and diffs, undo, views and worktrees. It knows nothing of runs."""
