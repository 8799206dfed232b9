"""The controllers that the lab brings itself: volumes, a DRA driver and the KServe stand-in."""

STORAGE_CLASS = "lab-rwx"
DRIVER = "device.lab.mlconform.dev"
"""The name of the DRA driver, and of its DeviceClass."""
