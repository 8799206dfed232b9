"""Somebody's Kubernetes objects, and the pods that they would make."""
