"""Somebody else's jobs under Volcano. Their queue is over its share, so any reclaim on their node takes one."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from harness.core.ownership.names import random_tag
from harness.core.support.nested import dig
from harness.lab.cluster.api import LabApi, Object, kube_object, path_of, path_to, until
from harness.lab.cluster.cluster import LabCluster
from harness.lab.cluster.images import PAUSE

_API, _GPU = "scheduling.volcano.sh/v1beta1", "nvidia.com/gpu"
_ROLES = ("running", "borrowing", "queued")
_LABEL = "example.com/bystander"


def _pod(name: str, namespace: str, queue: str, limits: Object, node_selector: Object) -> Object:
    container = {
        "name": "main",
        "image": PAUSE,
        "command": ["sh", "-c", "trap exit TERM; sleep 2147483647 & wait"],
        "resources": {"requests": {"cpu": "10m"}, "limits": limits},
    }
    spec = {"schedulerName": "volcano", "nodeSelector": node_selector, "containers": [container]}
    pod = kube_object("v1", "Pod", name, namespace, spec=spec)
    pod["metadata"]["annotations"] = {"scheduling.volcano.sh/queue-name": queue}
    return pod


@dataclass(frozen=True)
class VolcanoNeighbours:
    node_selector: dict[str, str]
    namespace: str = "neighbours"

    def queues(self) -> list[Object]:
        spec = {"deserved": {_GPU: "1"}, "capability": {_GPU: "2"}}
        return [
            kube_object("v1", "Namespace", self.namespace),
            kube_object(_API, "Queue", self.namespace, spec=spec),
        ]

    @contextmanager
    def at_work(self, cluster: LabCluster) -> Iterator[None]:
        api, name = cluster.api, self.namespace
        pods = [_pod(f"bystander-{role}", name, name, {_GPU: "1"}, self.node_selector) for role in _ROLES]

        def settled(pod: Object) -> object:
            status = api.get(path_to(pod))["status"]
            return status.get("conditions") if pod is pods[-1] else status["phase"] == "Running"

        try:
            for pod in pods:
                pod["metadata"]["labels"] = {_LABEL: "true"}
                cluster.apply([pod])
                cluster.ctx.wait_until("a bystander", partial(settled, pod), 180, log="volcano-scheduler")
            yield
        finally:
            for pod in reversed(pods):
                api.delete(path_to(pod))
            until("the bystanders to go", lambda: not api.get(path_of(_API, "PodGroup", name))["items"])


def record(api: LabApi, namespace: str) -> dict[str, Object]:
    """For each bystander, all that would show a disturbance."""
    return {
        pod["metadata"]["name"]: {
            "uid": pod["metadata"]["uid"],
            "phase": pod["status"]["phase"],
            "deleted": pod["metadata"].get("deletionTimestamp"),
        }
        for pod in api.get(f"{path_of('v1', 'Pod', namespace)}?labelSelector={_LABEL}")["items"]
    }


def held_up(api: LabApi, namespace: str, seconds: float) -> str | None:
    """Submits a pod that fits. Queues in a wrong shape make Volcano place nothing for anybody."""
    beside = api.get(f"{path_of('v1', 'Pod', namespace)}/bystander-running")["spec"]["nodeSelector"]
    pod = api.create(_pod(f"punctual-{random_tag(6)}", namespace, "default", {}, beside))
    end = time.monotonic() + seconds
    try:
        while not dig(seen := api.get(path_to(pod)), "spec", "nodeName"):
            if time.monotonic() > end:
                return f"A pod that fits was held up: {dig(seen, 'status', 'conditions', 0, 'message')}"
            time.sleep(0.1)
        return None
    finally:
        api.delete(path_to(pod))
