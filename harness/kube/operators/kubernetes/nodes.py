"""Which nodes can take the harness's pods, and what they offer."""

import re
from collections.abc import Mapping, Sequence
from itertools import permutations

from harness.core.support.nested import dig
from harness.kube.case.refusals import unless_forbidden
from harness.kube.inspection import Inspection
from harness.kube.inventory.amounts import amount_of
from harness.kube.objects import Object, condition, label

HOSTNAME = "kubernetes.io/hostname"
_HAMI_REGISTER = re.compile(r"(hami|4pd)\.io/node-.*register")


def tolerates(tolerations: Sequence[Object], node: Object) -> bool:
    def tolerated(taint: Object) -> bool:
        return taint["effect"] == "PreferNoSchedule" or any(
            one.get("key") in (None, "", taint["key"])
            and one.get("effect") in (None, "", taint["effect"])
            and (one.get("operator") == "Exists" or one.get("value", "") == taint.get("value", ""))
            for one in tolerations
        )

    return all(map(tolerated, dig(node, "spec", "taints", default=[])))


def selected(inspection: Inspection) -> list[Object]:
    """Those under `cluster.node_selector`, without their lists of images, which are most of their size."""
    selector = ",".join(f"{key}={value}" for key, value in inspection.settings.node_selector.items())
    listed = inspection.client.items("/api/v1/nodes", labelSelector=selector or None)
    return [node | {"status": node.get("status", {}) | {"images": []}} for node in listed]


def if_visible(inspection: Inspection) -> list[Object] | None:
    """The same, or None if this user may not list Nodes."""
    with unless_forbidden():
        return inspection.once(selected)
    return None


def runs_hami(node: Object) -> bool:
    """HAMi's scheduler knows a node's cards only from such an annotation, whichever vendor's they are."""
    return any(map(_HAMI_REGISTER.match, dig(node, "metadata", "annotations", default={})))


def _ready(inspection: Inspection) -> list[Object]:
    ready = [node for node in inspection.once(selected) if condition(node, "Ready")]
    return [node for node in ready if not dig(node, "spec", "unschedulable")]


def for_plain_pods(inspection: Inspection) -> list[Object]:
    return [node for node in _ready(inspection) if tolerates(inspection.settings.tolerations, node)]


def for_device_pods(inspection: Inspection, resources: Mapping[str, str] | None = None) -> list[Object]:
    settings = inspection.settings
    resources = resources or settings.accelerator.resources
    return [
        node
        for node in _ready(inspection)
        if count([node], resources)
        and settings.accelerator.node_selector.items() <= node["metadata"].get("labels", {}).items()
        and tolerates(settings.tolerations_for(resources), node)
    ]


def count(nodes: Sequence[Object], resources: Mapping[str, str]) -> int:
    """By the first resource alone: HAMi's nodes need not list cores and memory."""
    name, each = next(iter(resources.items()))
    offered = (amount_of(dig(node, "status", "allocatable", name, default=0)) for node in nodes)
    return sum(int(amount // amount_of(each)) for amount in offered)


def advertiser(node: Object, resource: str) -> str | None:
    """Who put a resource on a node, if that was not its kubelet, which speaks for a device plugin."""
    owners = [
        entry
        for entry in node["metadata"].get("managedFields", [])
        if dig(entry, "fieldsV1", "f:status", "f:capacity", f"f:{resource}") is not None
    ]
    # A kubelet goes by several names, and is known by its heartbeat.
    by_kubelet = any(dig(entry, "fieldsV1", "f:status", "f:conditions") for entry in owners)
    return str(owners[0].get("manager")) if owners and not by_kubelet else None


def two_pools(nodes: Sequence[Object]) -> list[dict[str, str]]:
    """Two labels with different keys that no node has both of. With one shared key, a stale value is overwritten."""
    for first, second in permutations(nodes, 2):
        for key, value in second["metadata"]["labels"].items():
            if key != HOSTNAME and value and label(first, key) != value:
                return [{HOSTNAME: label(first, HOSTNAME)}, {key: value}]
    return []
