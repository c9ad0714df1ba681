"""`handrail mcp`: the workflow tools and the library, for any MCP host. It is a thin layer on `handrail.Workflows`."""
