"""The cluster's driver, and the names that a case or an operator of your own imports from it."""

from harness.kube.api.discovery import Kind
from harness.kube.inspection import Controller, Inspection
from harness.kube.operator import Grant, Operator
from harness.kube.operators.kserve.serving import Serving
from harness.kube.operators.kueue.queues import Queues
from harness.kube.operators.trainer.trainer import Trainer
from harness.kube.pods.cluster import Cluster
from harness.kube.pods.pod import Pod
from harness.kube.pods.single import Pods
from harness.kube.pods.spec import Program
from harness.kube.pods.volume import SharedVolume
from harness.kube.training.recipes import Recipe

__all__ = [
    "Cluster",
    "Controller",
    "Grant",
    "Inspection",
    "Kind",
    "Operator",
    "Pod",
    "Pods",
    "Program",
    "Queues",
    "Recipe",
    "Serving",
    "SharedVolume",
    "Trainer",
]
