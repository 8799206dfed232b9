"""Kubeflow's training operator, for PyTorchJobs."""
