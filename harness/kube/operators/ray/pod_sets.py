"""The pods that Kueue counts for a RayJob, a RayCluster or a RayService."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from harness.core.support.nested import dig, merged
from harness.kube.inventory.amounts import amount_of
from harness.kube.inventory.builtin_jobs import stands_alone
from harness.kube.inventory.jobs import (
    RESOURCES,
    Flaw,
    GenericJob,
    JobReader,
    PodSet,
    count_at,
    if_true,
    is_elastic,
    pods_of,
)
from harness.kube.inventory.objects import FieldRef, GroupKind, Inventory, KubeObject
from harness.kube.inventory.schema import LABELS, TEXT, validate
from harness.kube.operators.kueue.names import QUEUE_LABEL

_GROUP = "ray.io"
_CLUSTER = {"headGroupSpec": {}, "workerGroupSpecs": [{"groupName": TEXT}], "autoscalerOptions": {}}
# KubeRay's own defaults.
_SUBMITTER = {"requests": {"cpu": "500m", "memory": "200Mi"}, "limits": {"cpu": "1", "memory": "1Gi"}}
_AUTOSCALER = {key: {"cpu": "500m", "memory": "512Mi"} for key in ("requests", "limits")}
_REDIS_CLEANUP = {"cpu": "200m", "memory": "256Mi"}


def _with_sidecar(pods: PodSet, resources: dict[str, Any]) -> PodSet:
    containers = [*pods.spec.get("containers", []), {"resources": resources}]
    return replace(pods, spec={**pods.spec, "containers": containers})


def _with_room_to_clean_up(head: PodSet) -> PodSet:
    """Kueue raises what the head's first container requests, even where a limit would have stood for it."""
    first, *others = head.spec.get("containers") or [{}]
    requests = {
        name: max(dig(first, "resources", "requests", name, default=least), least, key=amount_of)
        for name, least in _REDIS_CLEANUP.items()
    }
    containers = [merged(first, {"resources": {"requests": requests}}), *others]
    return replace(head, spec={**head.spec, "containers": containers})


def _without_start_parameters(job: GenericJob, spec: FieldRef, inventory: Inventory) -> Iterator[Flaw]:
    """Kueue's webhook writes the field back as null whenever it changes the job, and the CRD refuses that."""
    if spec.value and not (job.suspended and job.label(QUEUE_LABEL) and inventory.platform.kueue >= (0, 17)):
        for group in (spec.at("headGroupSpec"), *spec.at("workerGroupSpecs").each()):
            if (ref := group.at("rayStartParams")).value is None:
                yield Flaw(ref, "Under Kueue, a group with no rayStartParams is refused.", "Set it to {}.")


def _cluster(spec: FieldRef, inventory: Inventory, longest_name: int) -> GenericJob:
    obj, kueue = spec.obj, inventory.platform.kueue
    validate(spec, _CLUSTER)
    job = GenericJob(obj, [], [obj.at("metadata", "labels")], suspended=if_true(obj.at("spec", "suspend")))
    head = pods_of("head", 1, spec.at("headGroupSpec", "template"))
    by_annotation = str(obj.get("metadata", "annotations", "ray.io/ft-enabled")).lower() == "true"
    if kueue >= (0, 17, 8) and (by_annotation or spec.at("gcsFaultToleranceOptions").value is not None):
        head = _with_room_to_clean_up(head)
    if scales := if_true(spec.at("enableInTreeAutoscaling")):
        if not is_elastic(obj.at("metadata"), inventory):
            gate = "" if kueue >= (0, 18) else " and turn on Kueue's gate ElasticJobsViaWorkloadSlices,"
            fix = f'Annotate it kueue.x-k8s.io/elastic-job: "true",{gate} or set this to false.'
            job.flaws.append(Flaw(scales, "Kueue lets Ray scale only a job that is elastic.", fix))
        elif kueue >= (0, 19):
            own = validate(spec.at("autoscalerOptions", "resources"), RESOURCES)
            head = _with_sidecar(head, _AUTOSCALER if own is None else own)
        elif kueue < (0, 15) and obj.kind.name == "RayJob":
            job.gaps.append("This Kueue queues the RayCluster that it makes, and not the job itself.")
    workers = []
    for group in spec.at("workerGroupSpecs").each():
        name = group.value.get("groupName") or "workers"
        count = count_at(group.at("replicas"), 0) * max(count_at(group.at("numOfHosts")), 1)
        workers.append(pods_of(name, count, group.at("template")))
        if name == "head":
            job.flaws.append(
                Flaw(group.at("groupName"), "Kueue keeps this name for the head.", "Set it to workers.")
            )
    job.flaws += _without_start_parameters(job, spec, inventory)
    if len(str(obj.get("metadata", "name"))) > longest_name:
        problem = "KubeRay does not run it under so long a name, and it holds its quota all the same."
        fix = f"Use a name of at most {longest_name} characters."
        job.flaws.append(Flaw(obj.at("metadata", "name"), problem, fix, "its operator"))
    return replace(job, pod_sets=[head, *workers])


def _ray_job(obj: KubeObject, inventory: Inventory) -> Iterator[GenericJob]:
    if not stands_alone(obj, inventory):
        return
    spec = obj.at("spec")
    validate(spec, {"clusterSelector": LABELS, "submissionMode": TEXT})
    cluster, selector = spec.at("rayClusterSpec"), spec.at("clusterSelector")
    if cluster.value is None and selector.value:
        fix = "Remove the label, and queue the RayCluster instead."
        why = Flaw(selector, "Kueue takes no RayJob that runs on an existing cluster", fix)
        yield GenericJob(obj, [], [obj.at("metadata", "labels")], left_alone=why)
        return
    job = _cluster(cluster, inventory, 47)
    if cluster.value is None:
        job.flaws.append(Flaw(cluster, "A queued RayJob must bring its own cluster.", "Add it."))
    elif selector.value:
        job.flaws.append(Flaw(selector, "A queued RayJob cannot also use an existing cluster.", "Remove it."))
    elif not if_true(ends := spec.at("shutdownAfterJobFinishes")):
        job.flaws.append(
            Flaw(ends, "A queued RayJob must delete its cluster when it ends.", "Set it to true.")
        )
    (head, *workers), mode = job.pod_sets, spec.value.get("submissionMode") if spec.value else None
    if mode == "SidecarMode" and inventory.platform.kueue >= (0, 17, 7):
        head = _with_sidecar(head, _SUBMITTER)
    elif mode in (None, "K8sJobMode"):
        written = spec.at("submitterPodTemplate")
        usual = PodSet("submitter", 1, {"containers": [{"resources": _SUBMITTER}]}, written.at("spec"))
        workers.append(usual if written.value is None else pods_of("submitter", 1, written))
    yield replace(job, pod_sets=[head, *workers])


def _ray_cluster(obj: KubeObject, inventory: Inventory) -> Iterator[GenericJob]:
    if stands_alone(obj, inventory):
        yield _cluster(obj.at("spec"), inventory, 53)


def _ray_service(obj: KubeObject, inventory: Inventory) -> Iterator[GenericJob]:
    job = replace(_cluster(obj.at("spec", "rayClusterConfig"), inventory, 47), replicas=1, owner="RayService")
    if inventory.platform.kueue < (0, 17):
        job.gaps.append("This Kueue queues the RayCluster that it makes, and not the service itself.")
    yield job


READERS = (
    JobReader(GroupKind(_GROUP, "RayJob"), _ray_job),
    JobReader(GroupKind(_GROUP, "RayCluster"), _ray_cluster),
    JobReader(GroupKind(_GROUP, "RayService"), _ray_service),
)
