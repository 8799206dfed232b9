"""Checkpoint folders, the deltas between them, and their way into a bucket."""
