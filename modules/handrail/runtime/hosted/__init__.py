"""A conversation whose agent loop is another program's."""
