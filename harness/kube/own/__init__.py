"""The user's own job: a safe copy of it, and what its checkpoints and its log show."""
