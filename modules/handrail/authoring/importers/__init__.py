"""Other formats, into and out of the library. `formats.py` has the tables."""
