"""Kubeflow Trainer: TrainJobs, their runtimes and what they train."""
