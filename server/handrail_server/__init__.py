"""The ways in to Handrail."""
