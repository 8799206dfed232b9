"""Real programs that the lab runs when a case needs them, one folder each."""
