"""A service with a control plane: it creates deployments, and loads snapshots from a bucket."""
