"""A cluster's queues, nodes and work, from a server or a file, with nothing in them that could be a secret."""
