"""The commands that work on this machine alone: the lab, its faults, and sample weights."""
