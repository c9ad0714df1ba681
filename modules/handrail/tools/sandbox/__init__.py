"""Confining a command. `policy` says what it may touch; each sandbox turns that into a command line."""
