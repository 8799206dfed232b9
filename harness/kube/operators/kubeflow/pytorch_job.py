"""The job kind `pytorchjob`: a master and workers, which meet by the variables that the operator sets."""

from functools import partial
from typing import TYPE_CHECKING

from harness.core.capabilities import Need
from harness.core.cases.footprint import declares
from harness.core.errors import Missing, Skip
from harness.kube.objects import Object
from harness.kube.operators.kubeflow.operator import PYTORCH_JOB
from harness.kube.operators.kubeflow.replicas import replica_spec
from harness.kube.training.kind import JobKind, JobRequest

if TYPE_CHECKING:
    from harness.kube.own.copy import Original, OwnCopy

_INIT_CONTAINER = "init-pytorch"
# The operator stops no other rank when one fails, so a rank that hangs needs the kubelet for that.
_HEARTBEAT = "/tmp/alive"
_LIVENESS = {
    "exec": {"command": ["python3", "-S", "-c", f"import os; os.remove('{_HEARTBEAT}')"]},
    "periodSeconds": 5,
    "timeoutSeconds": 10,
    "failureThreshold": 5,
}


def _skip_if_workers_are_refused(request: JobRequest) -> None:
    """No job can give that container a security context, and only a refusal shows the operator's template."""
    for event in request.cluster.warning_events.on(request.name):
        words = event.get("message", "")
        if "violates PodSecurity" in words and f'container "{_INIT_CONTAINER}"' in words:
            raise Skip(
                Missing.UNSUPPORTED,
                f"Pod Security refuses the container {_INIT_CONTAINER}, which the training operator adds to "
                "each worker",
                "Give it a securityContext in the operator's --pytorch-init-container-template-file.",
            )


@declares(needs=[Need.TRAINING_OPERATOR], creates=["PyTorchJob"])
@declares(when=["set_suspended"], changes=["PyTorchJob"])
class PyTorchJobKind(JobKind):
    kind, restarts = PYTORCH_JOB, "each"

    def render(self, request: JobRequest) -> Object:
        return self._with_container(request, "pytorch")

    def copy_of(self, original: "Original") -> "OwnCopy":
        from harness.kube.operators.kubeflow.own_copy import PyTorchJobCopy

        return PyTorchJobCopy(original)

    def malformed(self, request: JobRequest) -> tuple[Object, str]:
        return self._with_container(request, "misnamed"), "container"

    def _with_container(self, request: JobRequest, name: str) -> Object:
        probed = {
            "name": "node",
            "livenessProbe": _LIVENESS,
            "env": [{"name": "HEARTBEAT", "value": _HEARTBEAT}],
        }
        restart = "Never" if request.retries is None else "OnFailure"
        pod = request.rank_pod(None if request.retries is None else {"containers": [probed]})
        pod["spec"]["containers"][0]["name"] = name
        replicas = {"Master": replica_spec(pod, 1, restart)}
        if request.nodes > 1:
            replicas["Worker"] = replica_spec(pod, request.nodes - 1, restart)
            # Ahead of the guard that would call the refusal a failure.
            request.cluster.observer.guards.insert(0, partial(_skip_if_workers_are_refused, request))
        policy = {"activeDeadlineSeconds": max(1, int(request.cluster.lifetime))}
        if request.retries is not None:  # it counts each rank's restarts, and fails on reaching the limit
            policy["backoffLimit"] = request.retries and request.retries * request.nodes + 1
        return request.with_spec(PYTORCH_JOB, {"runPolicy": policy, "pytorchReplicaSpecs": replicas})
