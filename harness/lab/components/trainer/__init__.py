"""Kubeflow Trainer and JobSet, with a training runtime of a user's own."""
