"""The runners for compiled languages."""
