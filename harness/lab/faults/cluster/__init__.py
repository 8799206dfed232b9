"""Faults of the cluster's cases. `cases.py` pins them to steps; the other files break one operator each."""
