"""A store in PostgreSQL, for processes on several machines."""
