from harness.kube.operators.trainer.pod_sets import READERS as SOURCES

__all__ = ["SOURCES"]
