"""Sandboxed runtimes, such as gVisor and Kata."""
