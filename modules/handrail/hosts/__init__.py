"""Workflows for another agent's loop. The host does the work; the log, the rules and the gate are the usual ones."""
