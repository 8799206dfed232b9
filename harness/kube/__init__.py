"""The cluster's driver, and the names that a case or an operator of your own imports from it.

Each is imported on first use, so that reading manifests with `inventory` loads no client.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from harness.kube.api.discovery import Kind
    from harness.kube.case.queueing import Admission
    from harness.kube.inspection import Controller, Inspection
    from harness.kube.operator import Grant, Operator
    from harness.kube.operators.kueue.placement import Placement
    from harness.kube.operators.trainer.trainer import Trainer
    from harness.kube.own.training import OwnTraining
    from harness.kube.pods.cluster import Cluster
    from harness.kube.pods.pod import Pod
    from harness.kube.pods.single import Pods
    from harness.kube.pods.spec import Program
    from harness.kube.pods.volume import SharedVolume
    from harness.kube.recovery.gang import Gangs
    from harness.kube.recovery.interruptions import Interruptions
    from harness.kube.scheduling.queues import Queues
    from harness.kube.scheduling.scheduler import Queue, Scheduler, Share
    from harness.kube.serving.fixture import Serving
    from harness.kube.serving.load import Streams
    from harness.kube.training.jobs import Holders, TrainingJobs
    from harness.kube.training.kind import JobKind, JobRequest
    from harness.kube.training.recipes import Recipe

__all__ = [
    "Admission",
    "Cluster",
    "Controller",
    "Gangs",
    "Grant",
    "Holders",
    "Inspection",
    "Interruptions",
    "JobKind",
    "JobRequest",
    "Kind",
    "Operator",
    "OwnTraining",
    "Placement",
    "Pod",
    "Pods",
    "Program",
    "Queue",
    "Queues",
    "Recipe",
    "Scheduler",
    "Serving",
    "Share",
    "SharedVolume",
    "Streams",
    "Trainer",
    "TrainingJobs",
]
_HOMES = {
    "Cluster": "pods.cluster",
    "Controller": "inspection",
    "Gangs": "recovery.gang",
    "Grant": "operator",
    "Holders": "training.jobs",
    "Inspection": "inspection",
    "Interruptions": "recovery.interruptions",
    "JobKind": "training.kind",
    "JobRequest": "training.kind",
    "Kind": "api.discovery",
    "Operator": "operator",
    "OwnTraining": "own.training",
    "Pod": "pods.pod",
    "Pods": "pods.single",
    "Program": "pods.spec",
    "Queues": "scheduling.queues",
    "Queue": "scheduling.scheduler",
    "Scheduler": "scheduling.scheduler",
    "Share": "scheduling.scheduler",
    "Admission": "case.queueing",
    "Recipe": "training.recipes",
    "Serving": "serving.fixture",
    "Streams": "serving.load",
    "Placement": "operators.kueue.placement",
    "SharedVolume": "pods.volume",
    "Trainer": "operators.trainer.trainer",
    "TrainingJobs": "training.jobs",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
