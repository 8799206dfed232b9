"""The job kind `job`: an Indexed Job, whose ranks meet through a headless Service."""

from typing import TYPE_CHECKING, Any

from harness.core.cases.footprint import declares
from harness.core.support.nested import merged
from harness.kube.inventory.restarts import DISRUPTED
from harness.kube.labels import OWNER_LABEL
from harness.kube.objects import Object
from harness.kube.operators.kubernetes.operator import JOB
from harness.kube.training.kind import JobKind, JobRequest

if TYPE_CHECKING:
    from harness.kube.own.copy import Original, OwnCopy

_INDEX = {"fieldRef": {"fieldPath": "metadata.annotations['batch.kubernetes.io/job-completion-index']"}}


def indexed_job(request: JobRequest, first_host: str, **changes: Any) -> Object:
    """The spec of a Job whose pods are the ranks. `first_host` is the host name of the pod with index 0."""
    nodes = request.nodes
    variables = [
        {"name": "PET_MASTER_ADDR", "value": first_host},
        {"name": "PET_MASTER_PORT", "value": "29500"},
        {"name": "PET_NNODES", "value": str(nodes)},
        {"name": "PET_NODE_RANK", "valueFrom": _INDEX},
    ]
    rendezvous = {"containers": [{"name": "node", "env": variables}]} if nodes > 1 else None
    sizes = {"completionMode": "Indexed", "completions": nodes, "parallelism": nodes}
    return sizes | {"backoffLimit": 0, "template": request.rank_pod(rendezvous, **changes)}


@declares(creates=["Job"])
@declares(when=["nodes", "submit_ranks"], creates=["Service"])
@declares(when=["set_suspended"], changes=["Job"])
class BatchJobKind(JobKind):
    kind, spares_evictions = JOB, True

    def render(self, request: JobRequest) -> Object:
        cluster, name = request.cluster, request.name
        spec = indexed_job(request, f"{name}-0.{name}")
        if request.nodes > 1:
            cluster.create(cluster.render("headless-service", name, selector={OWNER_LABEL: name}))
            spec["template"]["spec"]["subdomain"] = name
        if request.retries is not None:
            ignored = {"action": "Ignore", "onPodConditions": [DISRUPTED]}
            spec |= {"backoffLimit": request.retries, "podFailurePolicy": {"rules": [ignored]}}
            spec["activeDeadlineSeconds"] = max(1, int(cluster.lifetime))  # each new pod's own starts afresh
        return request.with_spec(JOB, spec)

    def copy_of(self, original: "Original") -> "OwnCopy":
        from harness.kube.operators.kubernetes.own_copy import JobCopy

        return JobCopy(original)

    def malformed(self, request: JobRequest) -> tuple[Object, str]:
        never_ends = {"spec": {"template": {"spec": {"restartPolicy": "Always"}}}}
        return merged(self.render(request), never_ends), "restartPolicy"
