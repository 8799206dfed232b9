"""Runs the target's own upgrade command, and sees what it did to the work that was there."""
