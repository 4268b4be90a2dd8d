"""The HTTP door: the server, and the API and MCP for tokens."""
