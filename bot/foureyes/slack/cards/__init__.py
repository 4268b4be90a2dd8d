"""Cards: drawing a request or a prompt from the store, and keeping its messages up to date."""
