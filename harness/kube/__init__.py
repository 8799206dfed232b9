"""The cluster driver. Cases get these as fixtures; they load late, so that `doctor` stays quick."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from harness.kube.operators.kserve.serving import Serving
    from harness.kube.operators.kueue.audit import Audit
    from harness.kube.operators.kueue.queues import Queues
    from harness.kube.operators.trainer.recipes import Recipe
    from harness.kube.operators.trainer.trainer import Trainer
    from harness.kube.pods.cluster import Cluster
    from harness.kube.pods.single import Pods
    from harness.kube.pods.spec import Program
    from harness.kube.pods.volume import SharedVolume

__all__ = ["Audit", "Cluster", "Pods", "Program", "Queues", "Recipe", "Serving", "SharedVolume", "Trainer"]
_HOMES = {
    "Audit": "operators.kueue.audit",
    "Cluster": "pods.cluster",
    "Pods": "pods.single",
    "Program": "pods.spec",
    "Queues": "operators.kueue.queues",
    "Recipe": "operators.trainer.recipes",
    "Serving": "operators.kserve.serving",
    "SharedVolume": "pods.volume",
    "Trainer": "operators.trainer.trainer",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
