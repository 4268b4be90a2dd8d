"""Other people's tools: those of MCP servers, and any whose arguments a JSON Schema describes."""
