"""Somebody's Kubernetes objects, read from files or from a server, and the pods that they would make.

Only `listing` talks to a server, so the rest loads quickly and works on any system.
"""
