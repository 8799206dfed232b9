"""gVisor, as a second container runtime on every node."""
