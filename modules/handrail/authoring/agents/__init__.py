"""The library of agents, and editing them."""
