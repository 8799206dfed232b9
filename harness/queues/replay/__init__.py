"""Replays a setup on a real Kueue, as a copy with Workloads that have no pods. C26 and `check` share it."""
