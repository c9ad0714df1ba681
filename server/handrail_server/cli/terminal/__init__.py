"""Drawing in a terminal, and asking the person at it."""
