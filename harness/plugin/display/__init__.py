"""What a run shows while it goes, and how each case tells it."""
