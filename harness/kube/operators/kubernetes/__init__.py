"""Kubernetes itself: its kinds, nodes, accelerators and storage."""
