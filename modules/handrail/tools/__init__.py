"""What an agent can do, and the sandbox that it does it in."""
