"""Kueue: queues of a case's own, keeping work out of other people's, and auditing theirs."""
