from harness.kube.inventory.jobs import DEVICE_COUNTERS
from harness.kube.inventory.jobs import JOB_READERS as SHAPE_SOURCES

__all__ = ["DEVICE_COUNTERS", "SHAPE_SOURCES"]
