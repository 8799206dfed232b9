"""A driver for Dynamic Resource Allocation, whose devices the scheduler and the kubelets really handle."""

DRIVER = "device.lab.mlconform.dev"
"""The name of the driver, and of its DeviceClass."""
