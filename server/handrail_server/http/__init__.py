"""The HTTP API, a file for each resource, and the web client."""
