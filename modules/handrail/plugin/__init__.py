"""What a conversation gains from Handrail: the workflow tools and slash commands."""
