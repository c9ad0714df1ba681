"""How a run moves: its events, state and rules. Nothing here does I/O."""
