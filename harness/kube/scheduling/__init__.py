"""Queues of a case's own, on whichever scheduler the target names."""
