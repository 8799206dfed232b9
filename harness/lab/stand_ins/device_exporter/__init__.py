"""A stand-in for an accelerator exporter: pods' real CPU and memory use, under the vendors' metric names."""
