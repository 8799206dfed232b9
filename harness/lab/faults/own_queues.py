"""Faults in the site's own queues, for C25 and C26. Each changes the lab's residents, or adds to them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy

from harness.core.support.nested import merged
from harness.lab.cluster.api import Object, kube_object
from harness.lab.cluster.cluster import RESIDENT
from harness.lab.components.kueue.residents import KUEUE, resident_queue
from harness.lab.components.trainer.residents import own_runtime
from harness.lab.faults.registry import Injection, fault, no_fault
from harness.lab.faults.tools import (
    add,
    admin,
    admission,
    deadlines,
    existing,
    kueue_configured,
    path_to,
    python_image,
)
from harness.lab.lab import Lab
from harness.lab.stand_ins.kserve.residents import resident_service

_GPU = "nvidia.com/gpu"
_PROTECTED = "Inference in a cohort borrows nothing and reclaims everything"
_QUEUED = "Every InferenceService has a queue and a priority class"
_PEAK = "Predictors at their peak fit their quota"
_NODES = "Nominal quota fits the nodes"
_ACTIVE = "Every queue in use is active"
_NAMED = "Every queue and priority class that is named exists"
_SELECTED = "Every queue in use selects its namespaces"
_MANAGED = "Kueue manages the kinds that carry a queue label"
_BORROWS = "A queue that owns nothing can borrow something"
_ADMITTED = "In an idle cohort, each shape is admitted in its queue"
_UNDISTURBED = "No training Workload evicts inference"
_RESTORED = "Each inference queue gets its peak back from those that borrow"


@contextmanager
def changed(lab: Lab, queue: str, spec: Object | None = None, **accelerators: str | None) -> Iterator[None]:
    """A resident ClusterQueue has this patch over its spec, and these fields on its accelerator's quota."""
    client, path = admin(lab), path_to(kube_object(KUEUE, "ClusterQueue", queue))
    before = client.send("GET", path)["spec"]
    after = merged(deepcopy(before), spec or {})
    rows = after["resourceGroups"][0]["flavors"][0]["resources"]
    rows[:] = [merged(row, accelerators) if row["name"] == _GPU else row for row in rows]

    def put(wanted: Object) -> None:
        emptied = dict.fromkeys(before.keys() | after.keys())
        client.send("PATCH", path, {"spec": emptied | wanted})

    put(after)
    try:
        yield
    finally:
        put(before)


def _queue_fault(
    case: str, name: str, step: str, about: str, queue: str, spec: Object | None = None, **row: str | None
) -> None:
    @fault(case, name, step=step, about=about)
    def inject(lab: Lab) -> Injection:
        with changed(lab, queue, spec, **row):
            yield {}


def _object_fault(name: str, step: str, about: str, objects: Callable[[str], list[Object]]) -> None:
    @fault("C25", name, step=step, about=about)
    def inject(lab: Lab) -> Injection:
        with existing(lab, *objects(python_image(lab))):
            yield {}


def _setting_fault(name: str, step: str, about: str, patch: Object) -> None:
    @fault("C25", name, step=step, about=about)
    def inject(lab: Lab) -> Injection:
        with kueue_configured(lab, patch):
            yield {}


def _service(image: str, labels: Object | None = None, spec: Object | None = None) -> Object:
    """A second service. Unless `spec` says so, it asks for next to nothing."""
    service = resident_service(image, "second", peak=1)
    little = {"cpu": "1m", "memory": "1Mi"}
    service["spec"]["predictor"]["containers"][0]["resources"] = {"requests": little, "limits": little}
    named = {f"kueue.x-k8s.io/{key}": value for key, value in (labels or {}).items()}
    return dict(merged(service, {"metadata": {"labels": named}, "spec": spec or {}}))


def _runtime(image: str, labels: Object | None = None) -> Object:
    runtime = own_runtime(image, "finetune")
    runtime["metadata"]["labels"] = {
        f"kueue.x-k8s.io/{key}": value for key, value in ({"queue-name": "training"} | (labels or {})).items()
    }
    pod = runtime["spec"]["template"]["spec"]["replicatedJobs"][0]["template"]["spec"]["template"]["spec"]
    pod["containers"][0]["resources"] = {"limits": {_GPU: 2}}
    return runtime


def _without_its_flavor(_: str) -> list[Object]:
    queue = resident_queue("tasteless", 1, owner=False)
    queue["spec"]["resourceGroups"][0]["flavors"][0]["name"] = "gone"
    return [queue]


def _rich_cohort(_: str) -> list[Object]:
    quota = [{"name": RESIDENT, "resources": [{"name": _GPU, "nominalQuota": 64}]}]
    return [
        kube_object(
            KUEUE, "Cohort", "rich", spec={"resourceGroups": [{"coveredResources": [_GPU], "flavors": quota}]}
        )
    ]


def _hungry_transformer(image: str) -> list[Object]:
    return [_service(image, spec={"transformer": resident_service(image, peak=1)["spec"]["predictor"]})]


_queue_fault(
    "C25",
    "inference-borrows",
    _PROTECTED,
    "An inference queue has no borrowing limit.",
    "inference",
    borrowingLimit=None,
)
_queue_fault(
    "C25",
    "inference-never-reclaims",
    _PROTECTED,
    "An inference queue does not reclaim.",
    "inference",
    {"preemption": {"reclaimWithinCohort": "Never"}},
)
_object_fault(
    "service-without-queue",
    _QUEUED,
    "An InferenceService names no queue.",
    lambda image: [_service(image, {"queue-name": None})],
)
_object_fault(
    "service-without-priority",
    _QUEUED,
    "An InferenceService names no priority class.",
    lambda image: [_service(image, {"priority-class": None})],
)
_object_fault(
    "peak-over-quota",
    _PEAK,
    "A second predictor takes the peak over the quota.",
    lambda image: [resident_service(image, "second", peak=1)],
)
_object_fault(
    "transformer-over-quota",
    _PEAK,
    "A transformer's accelerators take the peak over the quota.",
    _hungry_transformer,
)
_queue_fault(
    "C25",
    "no-room-to-roll-out",
    _PEAK,
    "The quota holds the replicas, and not a rollout's extra pod.",
    "inference",
    nominalQuota="2",
)
_queue_fault(
    "C25",
    "quota-beyond-nodes",
    _NODES,
    "A queue is promised more accelerators than the nodes have.",
    "training",
    nominalQuota="100",
)
_object_fault(
    "cohort-beyond-nodes", _NODES, "A Cohort promises more accelerators than the nodes have.", _rich_cohort
)
_setting_fault(
    "no-pods-ready-timeout",
    "A PodsReady timeout is in force",
    "`waitForPodsReady` is off.",
    {"waitForPodsReady": None},
)
_setting_fault(
    "unlabelled-jobs-managed",
    "Jobs without a queue are left alone",
    "`manageJobsWithoutQueueName` is on.",
    {"manageJobsWithoutQueueName": True},
)
_queue_fault(
    "C25",
    "queue-on-hold",
    _ACTIVE,
    "A queue in use has `stopPolicy: Hold`.",
    "training",
    {"stopPolicy": "Hold"},
)
_object_fault("flavor-missing", _ACTIVE, "A queue names a flavor that does not exist.", _without_its_flavor)
_object_fault(
    "priority-class-typo",
    _NAMED,
    "An InferenceService's priority class has a typo.",
    lambda image: [_service(image, {"priority-class": "prodution"})],
)
_object_fault(
    "training-priority-gone",
    _NAMED,
    "The priority class of training does not exist.",
    lambda image: [_runtime(image, {"priority-class": "batch"})],
)
_queue_fault(
    "C25",
    "no-namespace-selector",
    _SELECTED,
    "A queue in use has no `namespaceSelector`.",
    "training",
    {"namespaceSelector": None},
)
_setting_fault(
    "no-pod-integration",
    _MANAGED,
    "Kueue manages no pods, so predictors run outside their queue.",
    {"integrations": {"frameworks": ["batch/job"]}},
)
_queue_fault(
    "C25",
    "borrowing-limit-zero",
    _BORROWS,
    "Training owns no accelerator, and has `borrowingLimit: 0`.",
    "training",
    nominalQuota="0",
    borrowingLimit="0",
)
_queue_fault(
    "C25",
    "cohort-typo",
    _BORROWS,
    "Training owns no accelerator, and its cohort's name has a typo.",
    "training",
    {"cohortName": "prodution"},
    nominalQuota="0",
)


@fault("C26", "copy-never-active", step="A copy of the queues is active")
def copy_never_active(lab: Lab) -> Injection:
    """Admission stops every new ClusterQueue."""
    with admission(lab, "kueue.x-k8s.io", "clusterqueues", add("/spec/stopPolicy", "Hold")):
        yield deadlines(admit=8)


@fault("C26", "borrows-less-than-a-pod", step=_ADMITTED)
def borrows_less_than_a_pod(lab: Lab) -> Injection:
    """The borrower may borrow less than one of its pods asks."""
    with (
        existing(lab, _runtime(python_image(lab))),
        changed(lab, "training", nominalQuota="0", borrowingLimit="1"),
    ):
        yield {}


@fault("C25", "lends-nothing", step=_BORROWS)
@fault("C26", "lends-nothing", step=_ADMITTED)
def lends_nothing(lab: Lab) -> Injection:
    """Training owns no accelerator, and their owner has `lendingLimit: 0`."""
    with (
        existing(lab, _runtime(python_image(lab))),
        changed(lab, "training", nominalQuota="0"),
        changed(lab, "inference", lendingLimit="0"),
    ):
        yield {}


@fault("C26", "cohort-typo", step=_ADMITTED)
def cohort_typo(lab: Lab) -> Injection:
    """Training owns no accelerator, and its cohort's name has a typo."""
    with (
        existing(lab, _runtime(python_image(lab))),
        changed(lab, "training", {"cohortName": "prodution"}, nominalQuota="0"),
    ):
        yield {}


@fault("C26", "inference-on-borrowed-quota", step=_UNDISTURBED)
def inference_on_borrowed_quota(lab: Lab) -> Injection:
    """Inference must borrow for its peak, and training takes that back."""
    reclaiming = {"preemption": {"reclaimWithinCohort": "Any"}}
    with (
        changed(lab, "inference", nominalQuota="1", borrowingLimit=None),
        changed(lab, "training", reclaiming),
    ):
        yield {}


_queue_fault(
    "C26",
    "reclaim-off",
    _RESTORED,
    "`reclaimWithinCohort` is `Never`.",
    "inference",
    {"preemption": {"reclaimWithinCohort": "Never"}},
)
no_fault(
    "C26",
    "Each queue's share is measured",
    why="set-up",
    reason="It reports what Kueue gives each queue, and judges none of it.",
)
