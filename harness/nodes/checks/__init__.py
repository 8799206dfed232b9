"""One file for each check: how all nodes are measured, and how one node's result is judged."""
