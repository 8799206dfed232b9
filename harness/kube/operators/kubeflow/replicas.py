"""What a PyTorchJob and an MPIJob have in common."""

from harness.core.support.nested import merged
from harness.kube.objects import Object


def replica_spec(pod: Object, replicas: int = 1, restart: str = "Never") -> Object:
    """Both operators take the restart policy from here, and warn of one in the template."""
    template = merged(pod, {"spec": {"restartPolicy": None}})
    return {"replicas": replicas, "restartPolicy": restart, "template": template}
