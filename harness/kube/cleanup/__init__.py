"""Removing what a run made, finding what a dead one left, and making objects end by themselves."""
