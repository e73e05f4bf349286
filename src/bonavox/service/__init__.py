"""The HTTP API, its client and the web page. Only the client works without the `server` extra."""
