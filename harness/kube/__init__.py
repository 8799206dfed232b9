"""The cluster's driver, and the names that a case or an operator of your own imports from it."""

from harness.kube.inspection import Inspection
from harness.kube.operator import Operator
from harness.kube.operators.kserve.serving import Serving
from harness.kube.operators.kueue.queues import Queues
from harness.kube.operators.trainer.recipes import Recipe
from harness.kube.operators.trainer.trainer import Trainer
from harness.kube.pods.cluster import Cluster
from harness.kube.pods.single import Pods
from harness.kube.pods.spec import Program
from harness.kube.pods.volume import SharedVolume

__all__ = [
    "Cluster",
    "Inspection",
    "Operator",
    "Pods",
    "Program",
    "Queues",
    "Recipe",
    "Serving",
    "SharedVolume",
    "Trainer",
]
