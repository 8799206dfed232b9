"""Somebody else's InferenceService, which the lab holds before any run."""

from harness.lab.cluster.api import Object, kube_object
from harness.lab.cluster.cluster import RESIDENT


def resident_service(image: str, name: str = "ranker", peak: int = 2) -> Object:
    amounts = {"cpu": "100m", "memory": "64Mi", "nvidia.com/gpu": "1"}
    container = {
        "name": "kserve-container",
        "image": image,
        "resources": {"requests": amounts, "limits": amounts},
    }
    # Scaled to zero, so that it costs the lab nothing.
    predictor = {"minReplicas": 0, "maxReplicas": peak, "containers": [container]}
    service = kube_object(
        "serving.kserve.io/v1beta1", "InferenceService", name, RESIDENT, spec={"predictor": predictor}
    )
    service["metadata"] |= {
        "labels": {"kueue.x-k8s.io/queue-name": "inference", "kueue.x-k8s.io/priority-class": RESIDENT},
        "annotations": {
            "serving.kserve.io/deploymentMode": "Standard",
            "serving.kserve.io/autoscalerClass": "none",
        },
    }
    return service
