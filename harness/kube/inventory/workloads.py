"""The shapes of Kubernetes' own kinds."""

from collections.abc import Iterator

from harness.kube.inventory.fields import COUNT, vet
from harness.kube.inventory.items import Inventory, Item, ObjectKind, Spot
from harness.kube.inventory.shapes import PodSet, Shape, ShapeSource, pod_spec, surge_of

JOB = ObjectKind("batch", "Job")
POD_KIND = ObjectKind("", "Pod")


def count_at(spot: Spot, default: int = 1) -> int:
    written = vet(spot, COUNT)
    return default if written is None else int(written)


def job_pods(name: str, spec: Spot, copies: int = 1) -> PodSet:
    """The pods that a Job with this spec runs at once."""
    vet(spec, {"template": {}})
    parallel = count_at(spec.at("parallelism"))
    pod = spec.at("template", "spec")
    return PodSet(
        name, copies * min(parallel, count_at(spec.at("completions"), parallel)), pod_spec(pod), pod
    )


def is_made_by_another(item: Item) -> bool:
    owners = vet(item.at("metadata", "ownerReferences"), [{}]) or []
    return any(owner.get("controller") for owner in owners)


def _job(item: Item, _: Inventory) -> Iterator[Shape]:
    if not (is_made_by_another(item) or item.condition("Complete") or item.condition("Failed")):
        yield Shape(item, [job_pods("main", item.at("spec"))], [item.at("metadata", "labels")])


def _cron_job(item: Item, _: Inventory) -> Iterator[Shape]:
    job = item.at("spec", "jobTemplate")
    yield Shape(item, [job_pods("main", job.at("spec"))], [job.at("metadata", "labels")], owner="Job")


def _replicated(item: Item, _: Inventory) -> Iterator[Shape]:
    # What an operator made is judged through the operator's own object.
    if is_made_by_another(item):
        return
    vet(item.at("spec"), {"template": {}})
    pod, spot = item.at("spec", "template", "spec"), item.at("spec", "replicas")
    replicas = count_at(spot)
    yield Shape(
        item,
        [PodSet("main", 1, pod_spec(pod), pod)],
        [item.at("spec", "template", "metadata", "labels"), item.at("metadata", "labels")],
        replicas=replicas,
        surge=surge_of(replicas, item.at("spec", "strategy")) if item.kind.name == "Deployment" else 0,
        replicas_spot=spot,
        owner=item.kind.name,
    )


def _pod(item: Item, _: Inventory) -> Iterator[Shape]:
    if not is_made_by_another(item) and item.get("status", "phase") not in ("Succeeded", "Failed"):
        pods = PodSet("main", 1, pod_spec(item.at("spec")), item.at("spec"))
        yield Shape(item, [pods], [item.at("metadata", "labels")], replicas=1)


SOURCES = (
    ShapeSource(JOB, _job),
    ShapeSource(ObjectKind("batch", "CronJob"), _cron_job),
    ShapeSource(ObjectKind("apps", "Deployment"), _replicated),
    ShapeSource(ObjectKind("apps", "StatefulSet"), _replicated),
    ShapeSource(POD_KIND, _pod),
)
