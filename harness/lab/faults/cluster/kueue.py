"""Ways to break queueing and preemption."""

from harness.lab.faults.cluster.kubernetes import REACTS
from harness.lab.faults.registry import Injection, Injector
from harness.lab.faults.tools import (
    add,
    admission,
    deadlines,
    kueue_configured,
    named,
    remove,
    stopped,
    within,
)
from harness.lab.lab import Lab

_GROUP = "kueue.x-k8s.io"
_ROWS = "object.spec.resourceGroups[0].flavors[0].resources"
_ACCELERATORS = f"' + string({_ROWS}.map(r, r.name).indexOf('nvidia.com/gpu')) + '"
_ROW = f"/spec/resourceGroups/0/flavors/0/resources/{_ACCELERATORS}"


def _queues_changed(text: str, patch: str, when: str = "true", **seconds: float) -> Injector:
    return within(text, lambda lab: admission(lab, _GROUP, "clusterqueues", patch, when=when), **seconds)


reclaim_off = _queues_changed(
    "`reclaimWithinCohort` is `Never`.", add("/spec/preemption/reclaimWithinCohort", "Never"), evict=REACTS
)
no_preemption_in_queue = _queues_changed(
    "`withinClusterQueue` is `Never`.", add("/spec/preemption/withinClusterQueue", "Never"), evict=REACTS
)
queues_held = _queues_changed(
    "Admission stops every new queue.", add("/spec/stopPolicy", "Hold"), admit=REACTS
)
no_borrowing = _queues_changed(
    "Admission puts each queue in a cohort of its own.",
    "JSONPatch{op: 'add', path: '/spec/cohortName', value: object.metadata.name}",
    when="has(object.spec.cohortName)",
    admit=REACTS,
)
lender_shrunk = _queues_changed(
    "Admission halves the lender's quota.", add(f"{_ROW}/nominalQuota", "1"), named("lender"), admit=REACTS
)


def limit_dropped(queue: str) -> Injector:
    return _queues_changed(
        f"Admission drops the borrowing limit of `{queue}`.", remove(f"{_ROW}/borrowingLimit"), named(queue)
    )


def peer_outranks(lab: Lab) -> Injection:
    """Admission raises the priority of the job that should be an equal."""
    with admission(lab, _GROUP, "workloads", add("/spec/priority", 20), when=named("peer"), on_update=True):
        yield {}


def never_admitted(role: str) -> Injector:
    return within(
        f"Admission deactivates the Workload of the `{role}` job.",
        lambda lab: admission(lab, _GROUP, "workloads", add("/spec/active", False), when=named(role)),
        admit=REACTS,
    )


def kueue_stopped(lab: Lab) -> Injection:
    """Kueue is installed, and stopped."""
    with stopped(lab, "kueue"):
        yield deadlines(admit=REACTS)


def timeout_never_fires(lab: Lab) -> Injection:
    """Kueue runs with a far longer timeout than its ConfigMap shows."""
    with kueue_configured(lab, {"waitForPodsReady": {"timeout": "10h"}}, publish=False):
        yield deadlines(evict=REACTS)


def memory_not_counted(lab: Lab) -> Injection:
    """Kueue leaves `gpumem` out of quota."""
    with kueue_configured(lab, {"resources": {"excludeResourcePrefixes": ["nvidia.com/gpumem"]}}):
        yield {}
