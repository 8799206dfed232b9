"""Autoscaling: of pods by an HPA or KEDA, and of nodes by Karpenter or Cluster Autoscaler."""
