"""A stand-in for `nvidia-smi`. The lab puts `bin` into its torch image, off the PATH."""
