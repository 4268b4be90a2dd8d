"""Opening connections to servers: their URLs, TLS, versions, and deadlines on our side."""
