"""Signed receipts: making one, and checking it against a checkout with no data folder and no model."""
