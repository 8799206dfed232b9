"""Talking to an API server: credentials, calls, discovery, watches, exec and logs."""
