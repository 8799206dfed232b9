"""Kubernetes itself: the control plane, the nodes and their network. Components add to it."""
