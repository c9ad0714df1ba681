"""Messages, and one adapter for each wire protocol."""
