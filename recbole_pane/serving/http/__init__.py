"""The HTTP server, a thin layer over serving. It needs the `serve` extra."""
