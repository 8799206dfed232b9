"""Karpenter with its kwok provider. Its nodes are simulated, and run no pod."""
