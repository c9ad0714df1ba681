"""A run again: its log through today's rules, or a shadow of it with real models. Start at `replaying.py`."""
