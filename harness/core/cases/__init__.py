"""What cases declare of themselves, and choosing among them without running any."""
