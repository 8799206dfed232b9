"""Faults for the audit."""

from contextlib import AbstractContextManager

from harness.kube.objects import Object
from harness.lab.components.kueue.residents import resident_queue
from harness.lab.faults.registry import Injection, fault
from harness.lab.faults.tools import (
    existing,
    kueue_configured,
    python_image,
)
from harness.lab.lab import Lab
from harness.lab.stand_ins.kserve.residents import resident_service

_PROTECTED = "Inference in a cohort borrows nothing and reclaims everything"
_QUEUED = "Every InferenceService has a queue and a priority class"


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
