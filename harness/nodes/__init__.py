"""Accepting hardware: measuring every node, judging it by its limits or its peers, and naming the bad one."""
