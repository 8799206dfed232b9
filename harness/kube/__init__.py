"""The cluster driver. Cases get these as fixtures; they load late, so that `doctor` stays quick."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from harness.kube.audit import Audit
    from harness.kube.cluster import Cluster
    from harness.kube.pod_spec import Program
    from harness.kube.pods import Pods
    from harness.kube.queues import Queues
    from harness.kube.recipes import Recipe
    from harness.kube.serving import Serving
    from harness.kube.trainer import Trainer
    from harness.kube.volume import SharedVolume

__all__ = ["Audit", "Cluster", "Pods", "Program", "Queues", "Recipe", "Serving", "SharedVolume", "Trainer"]
_MODULES = {"Program": "pod_spec", "Recipe": "recipes", "SharedVolume": "volume"}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.{_MODULES.get(name, name.lower())}"), name)
