"""Asks a deployment, and judges by its answers which weights serve."""
