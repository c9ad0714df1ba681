"""The tools of the MCP servers that the settings name."""
