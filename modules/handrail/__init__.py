"""Handrail: a chat agent that follows your procedure, and can show that it did."""
