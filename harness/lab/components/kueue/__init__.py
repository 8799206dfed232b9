"""Kueue, with the queues of a tenant that was there before any run."""
