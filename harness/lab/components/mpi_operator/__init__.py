"""Kubeflow's MPI operator, and an image with Open MPI and OpenSSH."""
