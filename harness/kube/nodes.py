"""Which nodes can take the harness's pods, and what they offer."""

from collections.abc import Mapping, Sequence
from itertools import permutations

from harness.core.nested import dig
from harness.core.target.cluster import ClusterSection
from harness.kube.client import KubeClient
from harness.kube.objects import Object, condition, label, quantity

HOSTNAME = "kubernetes.io/hostname"


def _tolerated(taint: Object, settings: ClusterSection) -> bool:
    return taint["effect"] == "PreferNoSchedule" or any(
        toleration.get("key") in (None, "", taint["key"])
        and toleration.get("effect") in (None, "", taint["effect"])
        and (toleration.get("operator") == "Exists" or toleration.get("value", "") == taint.get("value", ""))
        for toleration in settings.tolerations
    )


def usable(client: KubeClient, settings: ClusterSection) -> list[Object]:
    selector = ",".join(f"{key}={value}" for key, value in settings.node_selector.items())
    return [
        {
            "metadata": node["metadata"],
            "status": {"allocatable": dig(node, "status", "allocatable", default={})},
        }
        for node in client.items("/api/v1/nodes", labelSelector=selector or None)
        if condition(node, "Ready")
        and not dig(node, "spec", "unschedulable")
        and all(_tolerated(taint, settings) for taint in dig(node, "spec", "taints", default=[]))
    ]


def count(nodes: Sequence[Object], resources: Mapping[str, str]) -> int:
    """By the first resource alone: HAMi's nodes need not list cores and memory."""
    name, each = next(iter(resources.items()))
    return sum(
        int(quantity(dig(node, "status", "allocatable", name, default=0)) // quantity(each)) for node in nodes
    )


def holding(nodes: Sequence[Object], resources: Mapping[str, str]) -> list[Object]:
    return [node for node in nodes if count([node], resources)]


def two_pools(nodes: Sequence[Object]) -> list[dict[str, str]]:
    """Two labels with different keys that no node has both of. With one shared key, a stale value is overwritten."""
    for first, second in permutations(nodes, 2):
        for key, value in second["metadata"]["labels"].items():
            if key != HOSTNAME and value and label(first, key) != value:
                return [{HOSTNAME: label(first, HOSTNAME)}, {key: value}]
    return []
