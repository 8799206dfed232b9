"""Reads a site's queues and work, from files or from a server."""
