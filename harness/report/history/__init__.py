"""Runs over time and across targets: what changed, the trends, and their views."""
