"""Drives a conversation: the engine, the workflow tools and the user's commands."""
