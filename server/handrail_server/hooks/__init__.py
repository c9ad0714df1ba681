"""Claude Code's hooks. They run on every tool call, so most of this imports only the standard library."""
