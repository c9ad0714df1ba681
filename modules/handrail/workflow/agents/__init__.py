"""Agents: their model, their files, and the library that workflows take them from by name."""
