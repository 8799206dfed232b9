"""The pytest session that runs the cases: its launch, the parent, the workers and each case."""
