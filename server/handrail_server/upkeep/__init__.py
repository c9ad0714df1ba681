"""Migrating, backing up, restoring and pruning."""
