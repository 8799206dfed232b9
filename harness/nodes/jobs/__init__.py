"""Runs the payload on nodes, alone or in gangs, within the target's cap and without evicting anything."""
