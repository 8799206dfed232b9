"""Runs the payload on nodes, alone or in parties, within the target's cap and without evicting anything."""
