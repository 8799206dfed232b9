"""Faults for serving, device claims and the audit."""

from contextlib import AbstractContextManager

from harness.kube.objects import Object
from harness.kube.operators.dra.operator import GROUP as DRA
from harness.lab.components.kueue.residents import resident_queue
from harness.lab.faults.registry import Injection, fault
from harness.lab.faults.tools import (
    add,
    admission,
    deadlines,
    existing,
    kueue_configured,
    payload_edited,
    python_image,
)
from harness.lab.lab import Lab
from harness.lab.stand_ins.kserve.residents import resident_service

_LOAD = 'weights, bias = load(Path(os.environ["STORAGE_URI"]))'
_OTHER_WEIGHTS = "weights, bias = [1, 1, 1], 0"
_PROTECTED = "Inference in a cohort borrows nothing and reclaims everything"
_QUEUED = "Every InferenceService has a queue and a priority class"


@fault("C22", "other-weights", step="Its prediction follows from that model")
def other_weights(lab: Lab) -> Injection:
    """The server answers from weights of its own."""
    yield from payload_edited("serve", _LOAD, _OTHER_WEIGHTS)


@fault("C23", "broken-model-served", step="A broken model never takes traffic")
def broken_model_served(lab: Lab) -> Injection:
    """The server reports ready though its model did not load."""
    yield from payload_edited("serve", _LOAD, f"try:\n    {_LOAD}\nexcept ValueError:\n    {_OTHER_WEIGHTS}")


@fault("C24", "never-allocated", step="A device is allocated for the pod")
def never_allocated(lab: Lab) -> Injection:
    """No device matches the claim."""
    nothing = add("/spec/devices/requests/0/exactly/selectors", [{"cel": {"expression": "false"}}])
    with admission(lab, DRA, "resourceclaims", nothing):
        yield deadlines(admit=4)


def _second_inference_queue(lab: Lab, queue: Object) -> Injection:
    with existing(lab, queue):
        yield {"cluster": {"inference_queues": [queue["metadata"]["name"]]}}


def _service_without(lab: Lab, label: str) -> AbstractContextManager[None]:
    service = resident_service(python_image(lab), "careless")
    del service["metadata"]["labels"][f"kueue.x-k8s.io/{label}"]
    return existing(lab, service)


@fault("C25", "inference-borrows", step=_PROTECTED)
def inference_borrows(lab: Lab) -> Injection:
    """An inference queue has no borrowing limit."""
    queue = resident_queue("greedy", 1, owner=False)
    queue["spec"]["preemption"]["reclaimWithinCohort"] = "Any"
    yield from _second_inference_queue(lab, queue)


@fault("C25", "inference-never-reclaims", step=_PROTECTED)
def inference_never_reclaims(lab: Lab) -> Injection:
    """An inference queue does not reclaim."""
    queue = resident_queue("meek", 1, owner=True)
    queue["spec"]["preemption"]["reclaimWithinCohort"] = "Never"
    yield from _second_inference_queue(lab, queue)


@fault("C25", "service-without-queue", step=_QUEUED)
def service_without_queue(lab: Lab) -> Injection:
    """An InferenceService names no queue."""
    with _service_without(lab, "queue-name"):
        yield {}


@fault("C25", "service-without-priority", step=_QUEUED)
def service_without_priority(lab: Lab) -> Injection:
    """An InferenceService names no priority class."""
    with _service_without(lab, "priority-class"):
        yield {}


@fault("C25", "peak-over-quota", step="Predictors at their peak fit their quota")
def peak_over_quota(lab: Lab) -> Injection:
    """A second predictor takes the peak over the quota."""
    with existing(lab, resident_service(python_image(lab), "second", peak=1)):
        yield {}


@fault("C25", "quota-beyond-nodes", step="Nominal quota fits the nodes")
def quota_beyond_nodes(lab: Lab) -> Injection:
    """A queue is promised more accelerators than the nodes have."""
    with existing(lab, resident_queue("dreamer", 100, owner=False)):
        yield {}


@fault("C25", "no-pods-ready-timeout", step="A PodsReady timeout is in force")
def no_pods_ready_timeout(lab: Lab) -> Injection:
    """`waitForPodsReady` is off."""
    with kueue_configured(lab, {"waitForPodsReady": None}):
        yield {}


@fault("C25", "unlabelled-jobs-managed", step="Jobs without a queue are left alone")
def unlabelled_jobs_managed(lab: Lab) -> Injection:
    """`manageJobsWithoutQueueName` is on."""
    with kueue_configured(lab, {"manageJobsWithoutQueueName": True}):
        yield {}
