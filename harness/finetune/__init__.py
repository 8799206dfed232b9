"""Hosted fine-tuning: what the cases do with a run, whichever vendor hosts it."""
