"""Faults in the site's own queues, for C25 and C26. Each changes the lab's residents, or adds to them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy

from harness.core.support.nested import merged
from harness.kube.inventory.versions import release_numbers
from harness.lab.cluster.api import Object, kube_object
from harness.lab.cluster.cluster import RESIDENT
from harness.lab.components.kueue.residents import KUEUE, resident_queue
from harness.lab.components.trainer.residents import own_runtime
from harness.lab.faults.cluster.kueue import queues_held
from harness.lab.faults.registry import Injection, Injector, faults_of, no_fault
from harness.lab.faults.tools import admin, existing, kueue_configured, path_to, python_image, within
from harness.lab.lab import Lab
from harness.lab.stand_ins.kserve.residents import resident_service

_GPU = "nvidia.com/gpu"
_REQUIRED_TOPOLOGY = "kueue.x-k8s.io/podset-required-topology"
_NEVER_RECLAIMS = {"preemption": {"reclaimWithinCohort": "Never"}}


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


def _queue(text: str, queue: str, spec: Object | None = None, **row: str | None) -> Injector:
    return within(text, lambda lab: changed(lab, queue, spec, **row))


def _objects(text: str, objects: Callable[[str], list[Object]]) -> Injector:
    return within(text, lambda lab: existing(lab, *objects(python_image(lab))))


def _setting(text: str, patch: Object) -> Injector:
    return within(text, lambda lab: kueue_configured(lab, patch))


def _service(image: str, labels: Object | None = None, spec: Object | None = None) -> Object:
    """A second service. Unless `spec` says so, it asks for next to nothing."""
    service = resident_service(image, "second", peak=1)
    little = {"cpu": "1m", "memory": "1Mi"}
    service["spec"]["predictor"]["containers"][0]["resources"] = {"requests": little, "limits": little}
    named = {f"kueue.x-k8s.io/{key}": value for key, value in (labels or {}).items()}
    return dict(merged(service, {"metadata": {"labels": named}, "spec": spec or {}}))


def _runtime(
    image: str, labels: Object | None = None, annotations: Object | None = None, **spec: object
) -> Object:
    runtime = own_runtime(image, "finetune")
    runtime["metadata"]["labels"] = {
        f"kueue.x-k8s.io/{key}": value for key, value in ({"queue-name": "training"} | (labels or {})).items()
    }
    pod = runtime["spec"]["template"]["spec"]["replicatedJobs"][0]["template"]["spec"]["template"]
    pod["spec"]["containers"][0]["resources"] = {"limits": {_GPU: 2}}
    pod |= merged(pod, {"metadata": {"annotations": annotations or {}}, "spec": spec})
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


def no_pods_ready_timeout(lab: Lab) -> Injection:
    """`waitForPodsReady` is off."""
    kueue = lab.started("kueue")
    assert kueue
    # From 0.19 only its gate turns it off, and older releases refuse that gate.
    has_gate = release_numbers(kueue.info["versions"]["kueue"]) >= (0, 19)
    with kueue_configured(
        lab, {"waitForPodsReady": None, "featureGates": {"DisableWaitForPodsReady": has_gate or None}}
    ):
        yield {}


def borrows_less_than_a_pod(lab: Lab) -> Injection:
    """The borrower may borrow less than one of its pods asks."""
    with (
        existing(lab, _runtime(python_image(lab))),
        changed(lab, "training", nominalQuota="0", borrowingLimit="1"),
    ):
        yield {}


def lends_nothing(lab: Lab) -> Injection:
    """Training owns no accelerator, and their owner has `lendingLimit: 0`."""
    with (
        existing(lab, _runtime(python_image(lab))),
        changed(lab, "training", nominalQuota="0"),
        changed(lab, "inference", lendingLimit="0"),
    ):
        yield {}


def cohort_typo(lab: Lab) -> Injection:
    """Training owns no accelerator, and its cohort's name has a typo."""
    with (
        existing(lab, _runtime(python_image(lab))),
        changed(lab, "training", {"cohortName": "prodution"}, nominalQuota="0"),
    ):
        yield {}


def inference_on_borrowed_quota(lab: Lab) -> Injection:
    """Inference must borrow for its peak, and training takes that back."""
    reclaiming = {"preemption": {"reclaimWithinCohort": "Any"}}
    with (
        changed(lab, "inference", nominalQuota="1", borrowingLimit=None),
        changed(lab, "training", reclaiming),
    ):
        yield {}


faults_of(
    "C25",
    {
        "Inference in a cohort borrows nothing and reclaims everything": {
            "inference-borrows": _queue(
                "An inference queue has no borrowing limit.", "inference", borrowingLimit=None
            ),
            "inference-never-reclaims": _queue(
                "An inference queue does not reclaim.", "inference", _NEVER_RECLAIMS
            ),
        },
        "Every InferenceService has a queue and a priority class": {
            "service-without-queue": _objects(
                "An InferenceService names no queue.", lambda image: [_service(image, {"queue-name": None})]
            ),
            "service-without-priority": _objects(
                "An InferenceService names no priority class.",
                lambda image: [_service(image, {"priority-class": None})],
            ),
        },
        "Predictors at their peak fit their quota": {
            "peak-over-quota": _objects(
                "A second predictor takes the peak over the quota.",
                lambda image: [resident_service(image, "second", peak=1)],
            ),
            "transformer-over-quota": _objects(
                "A transformer's accelerators take the peak over the quota.", _hungry_transformer
            ),
            "no-room-to-roll-out": _queue(
                "The quota holds the replicas, and not a rollout's extra pod.", "inference", nominalQuota="2"
            ),
        },
        "Nominal quota fits the nodes": {
            "quota-beyond-nodes": _queue(
                "A queue is promised more accelerators than the nodes have.", "training", nominalQuota="100"
            ),
            "cohort-beyond-nodes": _objects(
                "A Cohort promises more accelerators than the nodes have.", _rich_cohort
            ),
        },
        "A PodsReady timeout is in force": {"no-pods-ready-timeout": no_pods_ready_timeout},
        "Jobs without a queue are left alone": {
            "unlabelled-jobs-managed": _setting(
                "`manageJobsWithoutQueueName` is on.", {"manageJobsWithoutQueueName": True}
            )
        },
        "Every queue in use is active": {
            "queue-on-hold": _queue(
                "A queue in use has `stopPolicy: Hold`.", "training", {"stopPolicy": "Hold"}
            ),
            "flavor-missing": _objects("A queue names a flavor that does not exist.", _without_its_flavor),
        },
        "Every queue and priority class that is named exists": {
            "priority-class-typo": _objects(
                "An InferenceService's priority class has a typo.",
                lambda image: [_service(image, {"priority-class": "prodution"})],
            ),
            "training-priority-gone": _objects(
                "The priority class of training does not exist.",
                lambda image: [_runtime(image, {"priority-class": "batch"})],
            ),
        },
        "Every queue in use selects its namespaces": {
            "no-namespace-selector": _queue(
                "A queue in use has no `namespaceSelector`.", "training", {"namespaceSelector": None}
            )
        },
        "The kinds that carry a queue label are managed": {
            "no-pod-integration": _setting(
                "Kueue manages no pods, so predictors run outside their queue.",
                {"integrations": {"frameworks": ["batch/job"]}},
            )
        },
        "A queue that owns nothing can borrow something": {
            "borrowing-limit-zero": _queue(
                "Training owns no accelerator, and has `borrowingLimit: 0`.",
                "training",
                nominalQuota="0",
                borrowingLimit="0",
            ),
            "lends-nothing": lends_nothing,
            "cohort-typo": _queue(
                "Training owns no accelerator, and its cohort's name has a typo.",
                "training",
                {"cohortName": "prodution"},
                nominalQuota="0",
            ),
        },
        "Work in a queue can be admitted": {
            "borrows-less-than-a-pod": borrows_less_than_a_pod,
            "topology-nowhere": _objects(
                "A runtime requires a topology, and no flavor has one.",
                lambda image: [_runtime(image, annotations={_REQUIRED_TOPOLOGY: "kubernetes.io/hostname"})],
            ),
        },
        "Admitted pods have a place to run": {
            "no-such-node": _objects(
                "A runtime selects nodes that there are none of.",
                lambda image: [_runtime(image, nodeSelector={"example.com/model": "gone"})],
            ),
        },
    },
)
faults_of(
    "C26",
    {
        "A copy of the queues is active": {"copy-never-active": queues_held},
        "In an idle cohort, each shape is admitted in its queue": {
            "borrows-less-than-a-pod": borrows_less_than_a_pod,
            "lends-nothing": lends_nothing,
            "cohort-typo": cohort_typo,
        },
        "No training Workload evicts inference": {"inference-on-borrowed-quota": inference_on_borrowed_quota},
        "Each inference queue gets its peak back from those that borrow": {
            "reclaim-off": _queue("`reclaimWithinCohort` is `Never`.", "inference", _NEVER_RECLAIMS)
        },
    },
)
no_fault(
    "C26",
    "Each queue's share is measured",
    why="set-up",
    reason="It reports what Kueue gives each queue, and judges none of it.",
)
