"""Nodes, as a scheduler sees them."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any

from harness.core.support.nested import dig
from harness.kube.inventory.amounts import Amounts, amounts_of, is_device
from harness.kube.inventory.objects import NODE, Inventory, KubeObject
from harness.kube.inventory.placement import selects_node, untolerated
from harness.kube.inventory.schema import AMOUNTS, FLAG, LABELS, TAINTS, validate

HOSTNAME = "kubernetes.io/hostname"
# These run the admission plugin by which a pod tolerates the taint of each device that it asks for.
CLOUDS = ("cloud.google.com/", "eks.amazonaws.com/", "kubernetes.azure.com/")
_OF_A_CONDITION = "node.kubernetes.io/"
_SCHEMA = {
    "metadata": {"labels": LABELS},
    "spec": {"taints": TAINTS, "unschedulable": FLAG},
    "status": {"allocatable": AMOUNTS},
}


@dataclass(frozen=True, eq=False)
class Room:
    """Something that pods are packed into: a node, or several that are counted as one."""

    allocatable: Amounts


@dataclass(frozen=True, eq=False)
class Node(Room):
    name: str
    labels: Mapping[str, str]
    taints: Sequence[Mapping[str, Any]]  # but for those that tell of its state
    usable: bool  # it is ready, and not cordoned


def _node(obj: KubeObject) -> Node:
    body = validate(obj.at(), _SCHEMA)
    taints = dig(body, "spec", "taints", default=[])
    passing = [one for one in taints if one["key"].startswith(_OF_A_CONDITION)]
    down = obj.condition("Ready", "False") or obj.condition("Ready", "Unknown") or untolerated(passing, [])
    return Node(
        {"pods": Decimal(110)} | amounts_of(dig(body, "status", "allocatable")),
        obj.name,
        dig(body, "metadata", "labels", default={}),
        [one for one in taints if one not in passing],
        usable=not (down or dig(body, "spec", "unschedulable")),
    )


class Nodes:
    """Many jobs ask the same questions of them, so each answer is kept."""

    def __init__(self, inventory: Inventory) -> None:
        self.all = [_node(obj) for obj in inventory.of(NODE)]
        self.usable = frozenset(node for node in self.all if node.usable)
        self.resources = {name for node in self.all for name, amount in node.allocatable.items() if amount}
        self._labelled: dict[frozenset[tuple[str, str]], list[Node]] = {}
        self._suiting: dict[str, frozenset[Node]] = {}

    @cached_property
    def in_a_cloud(self) -> bool:
        return any(key.startswith(CLOUDS) for node in self.all for key in node.labels)

    def with_labels(self, labels: Mapping[str, str]) -> list[Node]:
        if (key := frozenset(labels.items())) not in self._labelled:
            self._labelled[key] = [node for node in self.all if labels.items() <= node.labels.items()]
        return self._labelled[key]

    def suiting(
        self, labels: Mapping[str, str], pod: Mapping[str, Any], tolerations: Sequence[Mapping[str, Any]]
    ) -> frozenset[Node]:
        """Those with these labels that the pod selects, and whose taints are tolerated."""
        key = json.dumps([labels, pod.get("nodeSelector"), pod.get("affinity"), tolerations], sort_keys=True)
        if key not in self._suiting:
            self._suiting[key] = frozenset(
                node
                for node in self.with_labels(labels)
                if selects_node(pod, node.labels, node.name) and not untolerated(node.taints, tolerations)
            )
        return self._suiting[key]

    def granted_tolerations(self, requests: Mapping[str, Decimal]) -> list[dict[str, str]]:
        devices = filter(is_device, requests) if self.in_a_cloud else ()
        return [{"key": name, "operator": "Exists", "effect": "NoSchedule"} for name in devices]
