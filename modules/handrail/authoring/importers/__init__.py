"""Importing other formats into the library, and exporting skills. `formats.py` lists the formats."""
