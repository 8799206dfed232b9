"""mlconform: an end-to-end conformance harness for ML platforms."""

__version__ = "0.1.0"
