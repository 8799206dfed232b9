"""Kubeflow's training operator and MPI operator."""
