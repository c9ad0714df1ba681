"""Reading a bash command without running it."""
