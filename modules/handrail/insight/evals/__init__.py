"""Trying a workflow on cases whose right outcome is known."""
