"""A payload that runs in a pod beside its program, and does as it is asked over `exec`."""

from typing import Any

from harness.core.errors import Inconclusive
from harness.kube.pods.cluster import Cluster
from harness.kube.pods.pod import Pod


class PodHelper:
    """`module` is one of the `helpers` of the pod's Program."""

    _title = "A pod of the case"

    def __init__(self, cluster: Cluster, pod: Pod, module: str) -> None:
        self.pod = pod
        self._cluster = cluster
        command = ["python3", "-u", "-m", f"payload.{module}"]
        self._process = cluster.observer.process_in(cluster.path("Pod", pod.name), pod.container, command)
        cluster.case.stack.callback(self._process.close)

    def call(self, operation: str, *arguments: object) -> Any:
        return self._process.ask([operation, *arguments], self._still_there)

    def _still_there(self) -> None:
        self.pod.check()
        if self.pod.gone or self.pod.ending:
            raise Inconclusive(f"{self._title} ended: {self.pod.describe()}")
