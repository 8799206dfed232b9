"""Interrupting a job, and following each of its ranks until training goes on."""
