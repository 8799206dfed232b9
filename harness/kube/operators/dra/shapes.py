from harness.kube.operators.dra.pod_sets import COUNTER

__all__ = ["COUNTER"]
