"""Volcano as the scheduler of the queueing cases."""
