"""Real Kubernetes with two nodes, Kueue, JobSet and Trainer."""
