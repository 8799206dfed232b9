"""One file for each thing that is checked: how all nodes are measured, and how one node's result is judged."""
