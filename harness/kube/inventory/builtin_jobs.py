"""The pod sets of Kubernetes' own kinds."""

from collections.abc import Iterator

from harness.kube.inventory.jobs import GenericJob, JobReader, PodSet, pod_spec, surge_of
from harness.kube.inventory.objects import FieldRef, GroupKind, Inventory, KubeObject
from harness.kube.inventory.schema import COUNT, validate

POD_KIND = GroupKind("", "Pod")


def count_at(ref: FieldRef, default: int = 1) -> int:
    written = validate(ref, COUNT)
    return default if written is None else int(written)


def job_pods(name: str, spec: FieldRef, copies: int = 1) -> PodSet:
    """The pods that a Job with this spec runs at once."""
    validate(spec, {"template": {}})
    parallel = count_at(spec.at("parallelism"))
    pod = spec.at("template", "spec")
    count = copies * min(parallel, count_at(spec.at("completions"), parallel))
    return PodSet(name, count, pod_spec(pod), pod)


def is_made_by_another(obj: KubeObject) -> bool:
    owners = validate(obj.at("metadata", "ownerReferences"), [{}]) or []
    return any(owner.get("controller") for owner in owners)


def _job(obj: KubeObject, _: Inventory) -> Iterator[GenericJob]:
    if not (is_made_by_another(obj) or obj.has_ended):
        yield GenericJob(obj, [job_pods("main", obj.at("spec"))], [obj.at("metadata", "labels")])


def _cron_job(obj: KubeObject, _: Inventory) -> Iterator[GenericJob]:
    job = obj.at("spec", "jobTemplate")
    yield GenericJob(obj, [job_pods("main", job.at("spec"))], [job.at("metadata", "labels")], owner="Job")


def _replicated(obj: KubeObject, _: Inventory) -> Iterator[GenericJob]:
    # What an operator made is judged through the operator's own object.
    if is_made_by_another(obj):
        return
    validate(obj.at("spec"), {"template": {}})
    pod, ref = obj.at("spec", "template", "spec"), obj.at("spec", "replicas")
    replicas = count_at(ref)
    yield GenericJob(
        obj,
        [PodSet("main", 1, pod_spec(pod), pod)],
        [obj.at("spec", "template", "metadata", "labels"), obj.at("metadata", "labels")],
        replicas=replicas,
        surge=surge_of(replicas, obj.at("spec", "strategy")) if obj.kind.name == "Deployment" else 0,
        replicas_field=ref,
        owner=obj.kind.name,
    )


def _pod(obj: KubeObject, _: Inventory) -> Iterator[GenericJob]:
    if not (is_made_by_another(obj) or obj.has_ended):
        pods = PodSet("main", 1, pod_spec(obj.at("spec")), obj.at("spec"))
        yield GenericJob(obj, [pods], [obj.at("metadata", "labels")], replicas=1)


READERS = (
    JobReader(GroupKind("batch", "Job"), _job),
    JobReader(GroupKind("batch", "CronJob"), _cron_job),
    JobReader(GroupKind("apps", "Deployment"), _replicated),
    JobReader(GroupKind("apps", "StatefulSet"), _replicated),
    JobReader(POD_KIND, _pod),
)
