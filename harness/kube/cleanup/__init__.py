"""Removing what a run made, finding what a dead one left, and making things end by themselves."""
