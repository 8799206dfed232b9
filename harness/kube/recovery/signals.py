"""Sends signals to the processes of one of the case's containers, from inside that container."""

from typing import Any

from harness.core.errors import Inconclusive
from harness.kube.pods.cluster import Cluster
from harness.kube.pods.pod import Pod
from harness.kube.pods.spec import payload_source

# Each request brings the source, since a cut connection starts a new process.
_LOADER = """import json, sys
known = {}
for line in sys.stdin:
    source, name, *arguments = json.loads(line)
    known or exec(source, known)
    print(json.dumps(known[name](*arguments)), flush=True)"""
_PYTHONS = ("python3", "python")
_OBSTACLES = {
    "first": "its program is the container's process 1, which takes no signal from inside. "
    "Give the pod shareProcessNamespace: true",
    "hidden": "its container's processes cannot be told from others, as in some sandboxes",
    "denied": "its processes run as another user than its container",
}


class NoSignals(Inconclusive):
    def __init__(self, pod: Pod, why: str) -> None:
        super().__init__(f"Pod {pod.name} cannot be sent a signal: {why}.", code="unusable")


class Signals:
    """For the container that the pod runs now. The methods are those of the payload `signals`."""

    def __init__(self, cluster: Cluster, pod: Pod) -> None:
        self._source, self._pod, errors = payload_source("signals"), pod, []
        for python in _PYTHONS:
            command = [python, "-I", "-S", "-c", _LOADER]
            self._process = cluster.observer.process_in(cluster.path("Pod", pod.name), pod.container, command)
            cluster.case.stack.callback(self._process.close)
            try:
                obstacle = self._process.ask([self._source, "obstacle"], self._still_there, tries=3)
            except Inconclusive as error:
                self._still_there()
                errors.append(error)
                continue
            if obstacle:
                raise NoSignals(pod, _OBSTACLES[obstacle])
            return
        raise NoSignals(pod, f"that takes python3, 3.8 or later, on its image's PATH. {errors[0]}")

    def call(self, operation: str, *arguments: object) -> Any:
        return self._process.ask([self._source, operation, *arguments], self._still_there)

    def _still_there(self) -> None:
        if self._pod.gone or "running" not in self._pod.status.get("state", {}):
            raise Inconclusive(f"It ended before it could be interrupted: {self._pod.describe()}")
