from harness.kube.operators.kserve.pod_sets import READERS as SOURCES

__all__ = ["SOURCES"]
