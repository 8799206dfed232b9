"""The Workloads of a job, and the quota that Workloads hold."""

from collections.abc import Iterator
from contextlib import suppress

from harness.core.support.nested import dig
from harness.kube.diagnosis.cause import Holder
from harness.kube.diagnosis.standing import ending
from harness.kube.diagnosis.work import Work, has_started, is_suspended, job_of
from harness.kube.inventory.amounts import Amounts, amounts_of, summed
from harness.kube.inventory.objects import KubeObject
from harness.kube.operators.kueue.names import (
    ADMISSION_GATE,
    GROUP,
    JOB_UID_LABEL,
    MANAGED_LABEL,
    QUEUE_LABEL,
)
from harness.kube.state import kinds
from harness.kube.state.state import Match, Unread, uid

GATES = (ADMISSION_GATE, f"{GROUP}/topology", f"{GROUP}/elastic-job")
_NAMING = (f"{GROUP}/prebuilt-workload-name", f"{GROUP}/pod-group-name")


def marked(obj: KubeObject, key: str) -> str:
    """Some of Kueue's labels became annotations."""
    return str(obj.get("metadata", "annotations", key) or obj.get("metadata", "labels", key, default=""))


def workload_named_by(obj: KubeObject) -> str:
    return next(filter(None, (marked(obj, key) for key in _NAMING)), "")


def is_gated(pod: KubeObject) -> bool:
    return any(gate.get("name") in GATES for gate in pod.get("spec", "schedulingGates", default=[]))


def workloads_of(work: Work) -> list[KubeObject]:
    """Its own, its owners' and its pods'."""
    if work.obj.kind == kinds.WORKLOAD:
        return [work.obj]
    # A pod has one of its own only if Kueue manages it by itself.
    family = [
        one for one in (*work.ancestors, *work.members) if one.kind != kinds.POD or marked(one, MANAGED_LABEL)
    ]
    state, found, of_family = work.state, {}, Match(JOB_UID_LABEL, list(map(uid, family)), few=True)
    try:
        for one in state.find(kinds.WORKLOAD, work.namespace, of_family):
            found[one.name] = one
    except Unread:
        if any(marked(one, QUEUE_LABEL) or is_suspended(one) or is_gated(one) for one in family):
            raise
    for name in {workload_named_by(one) for one in family} - {"", *found}:
        if named := state.get(kinds.WORKLOAD, name, work.namespace):
            found[name] = named
    # A LeaderWorkerSet has one for each group, and a pod is in only one.
    own = workload_named_by(work.obj)
    return [found[own]] if own in found else list(found.values())


def holds_quota(workload: KubeObject) -> bool:
    return bool(workload.condition("QuotaReserved")) and not workload.condition("Finished")


def usage_of(workload: KubeObject, flavor: str | None = None) -> Amounts:
    assignments = workload.get("status", "admission", "podSetAssignments", default=[])
    return summed(
        {
            name: amount
            for name, amount in amounts_of(one.get("resourceUsage")).items()
            if flavor in (None, dig(one, "flavors", name))
        }
        for one in assignments
    )


def as_holder(work: Work, workload: KubeObject, amounts: Amounts) -> Holder:
    queue = f"ClusterQueue {workload.get('status', 'admission', 'clusterQueue')}"
    since = work.seconds_since(dig(workload.condition("QuotaReserved"), "lastTransitionTime"))
    return Holder(job_of(work.state, workload), queue, amounts, since, workload.get("spec", "priority"))


def pods_of(work: Work, workload: KubeObject) -> list[KubeObject]:
    """Those of the job's that it stands for."""
    owners = workload.get("metadata", "ownerReferences", default=[])
    own = {one.get("uid") for one in owners if one.get("kind") == "Pod"}
    pods = [one for one in work.members if one.kind == kinds.POD]
    return [pod for pod in pods if uid(pod) in own] if own else pods


def idle_quota(work: Work) -> Iterator[Holder]:
    if work.ancestors or not work.is_whole or has_unread_job(work):  # then its pods are not all known
        return
    for workload in filter(holds_quota, workloads_of(work)):
        runs = workload.get("status", "clusterName") or any(map(has_started, pods_of(work, workload)))
        # Kueue is owed a moment to see that a job has ended.
        if not (runs or (ending(work.obj) and work.is_fresh(*work.members))):
            yield as_holder(work, workload, usage_of(workload))


def has_unread_job(work: Work) -> bool:
    """Whether a Workload stands in for a job that this user may not read."""
    owners = (
        work.obj.get("metadata", "ownerReferences", default=[]) if work.obj.kind == kinds.WORKLOAD else []
    )
    with suppress(Unread):
        return any(work.state.owner(one, work.namespace) for one in owners)
    return True
