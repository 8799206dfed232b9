"""A container image with CPU PyTorch and transformers."""
