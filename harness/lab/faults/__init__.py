"""Ways to break the lab, each of which one case must catch."""
