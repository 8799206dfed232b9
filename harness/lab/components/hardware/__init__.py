"""Opts the lab in to the hardware cases, and gives faults the means to slow, cut off or lose one node."""
