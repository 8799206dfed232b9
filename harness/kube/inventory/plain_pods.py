"""Pods that nothing owns, alone or as one of Kueue's pod groups."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace

from harness.kube.inventory.builtin_jobs import controller_of
from harness.kube.inventory.jobs import Flaw, GenericJob, JobReader, PodSet, kueue_annotations, pods_of
from harness.kube.inventory.objects import GroupKind, Inventory, KubeObject
from harness.kube.inventory.schema import whole_number
from harness.kube.operators.kueue.names import GROUP, QUEUE_LABEL

POD_KIND = GroupKind("", "Pod")
_NAME, _TOTAL = f"{GROUP}/pod-group-name", f"{GROUP}/pod-group-total-count"


def _group_of(pod: KubeObject) -> tuple[str, str] | None:
    name = pod.get("metadata", "annotations", _NAME) or pod.get("metadata", "labels", _NAME)
    return (pod.namespace, str(name)) if name and not controller_of(pod) else None


def _pod(obj: KubeObject, inventory: Inventory) -> Iterator[GenericJob]:
    if controller_of(obj) or obj.has_ended:
        return
    job = GenericJob(obj, [], [obj.at("metadata", "labels")], replicas=1, queues_pods=True)
    total = kueue_annotations(obj.at("metadata")).get(_TOTAL.partition("/")[2])
    by_annotation = inventory.platform.gate("WorkloadIdentifierAnnotations", since=(0, 18))
    if not (by_annotation or obj.get("metadata", "labels", _NAME)) or not (group := _group_of(obj)):
        flaws = (
            [Flaw(total, "It counts a pod group, and names none.", f"Add the label {_NAME}.")]
            if total
            else []
        )
        yield replace(job, pod_sets=[pods_of("main", 1, obj.at())], flaws=flaws)
        return
    members = inventory.by(_group_of, POD_KIND)[group]
    if obj is next(one for one in members if not one.has_ended):
        yield _group(replace(job, members=members, part=f"pod group {group[1]}"))


def _group(job: GenericJob) -> GenericJob:
    members = job.members
    counts = [one.at("metadata", "annotations", _TOTAL) for one in members]
    total, mend = whole_number(counts[0].value), f'Set it to "{len(members)}" on every pod of the group.'
    problem = "Each pod of a group must say how many it has."
    job.flaws += [Flaw(ref, problem, mend) for ref in counts if whole_number(ref.value) < 1][:1]
    queues = [one.at("metadata", "labels", QUEUE_LABEL) for one in members]
    fast = job.obj.get("metadata", "annotations", f"{GROUP}/pod-group-fast-admission") == "true"
    if odd := next((ref for ref in counts if ref.value != counts[0].value), None):
        job.incomplete = Flaw(odd, "Its pods disagree on how many they are", mend)
    elif odd := next((ref for ref in queues if ref.value != queues[0].value), None):
        job.incomplete = Flaw(
            odd, "Its pods name different queues", "Give every pod of the group the same queue."
        )
    elif len(members) < total and not fast:
        job.incomplete = Flaw(counts[0], f"It waits for {total} pods, and has {len(members)}", mend)
    job.pod_sets = [pods_of("main", total, job.obj.at())] if fast else _roles(members[: total or None])
    return job


def _roles(members: Sequence[KubeObject]) -> list[PodSet]:
    alike: dict[str, PodSet] = {}
    for pod in members:
        pods = pods_of(pod.name, 0, pod.at())
        first = alike.setdefault(shape := json.dumps(_nameless(pods), sort_keys=True), pods)
        alike[shape] = replace(first, count=first.count + 1)
    return list(alike.values())


def _nameless(pods: PodSet) -> dict[str, object]:
    keys = {"containers", "initContainers"} & pods.spec.keys()
    return {**pods.spec, **{key: [one.get("resources") for one in pods.spec[key]] for key in keys}}


READERS = (JobReader(POD_KIND, _pod),)
