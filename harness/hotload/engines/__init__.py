"""A server that the user runs, with no control plane: the harness swaps its weights, and puts them back."""
