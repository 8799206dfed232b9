"""A training run, whichever kind of job runs it: what it trains, and where it keeps its checkpoints."""
