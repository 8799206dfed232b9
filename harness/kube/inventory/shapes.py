"""What an object asks of a cluster: the requests and placement of its pods, and never their env."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from harness.core.support.nested import dig
from harness.kube.inventory.fields import AMOUNTS, LABELS, REQUIREMENTS, SHARE, TEXT, TOLERATIONS, vet
from harness.kube.inventory.items import Inventory, Item, ObjectKind, Spot
from harness.kube.inventory.placement import REQUIRED_AFFINITY
from harness.kube.operator import Offer

RESOURCES = {"requests": AMOUNTS, "limits": AMOUNTS}
_CONTAINERS = [{"resources": RESOURCES, "restartPolicy": TEXT}]
_TERMS = {"nodeSelectorTerms": [{"matchExpressions": REQUIREMENTS}]}
POD = {
    "containers": _CONTAINERS,
    "initContainers": _CONTAINERS,
    "resources": RESOURCES,
    "overhead": AMOUNTS,
    "nodeSelector": LABELS,
    "affinity": {"nodeAffinity": {REQUIRED_AFFINITY[-1]: _TERMS}},
    "tolerations": TOLERATIONS,
    "priorityClassName": TEXT,
    "runtimeClassName": TEXT,
    "resourceClaims": [{"name": TEXT, "resourceClaimTemplateName": TEXT, "resourceClaimName": TEXT}],
}


@dataclass(frozen=True)
class PodSet:
    """`count` pods alike. `spec` holds only the fields of `POD`, and `spot` is where they are written."""

    name: str
    count: int
    spec: Mapping[str, Any]
    spot: Spot


@dataclass(eq=False)
class Shape:
    item: Item
    pod_sets: Sequence[PodSet]
    labels: Sequence[Spot]  # the mappings that hold its labels; a later one wins
    part: str = ""  # which of the object's shapes this is, if it has several
    # Set where each pod queues by itself: the most that run at once, and how many more in a rollout.
    replicas: int | None = None
    surge: int = 0
    replicas_spot: Spot | None = None
    owner: str = "Pod"  # with `replicas`: the kind that owns its pods
    serves: bool = False  # it is inference, whichever queue it is in
    is_template: bool = False  # nothing runs until a job uses it
    uses: Item | None = None  # the template that it is made from
    fields_as_labels: Mapping[str, Spot] = field(default_factory=dict)  # where a field does a label's job
    opaque: bool = False  # its pods are not read at all
    pod_classes: Sequence[Spot] = ()  # with `opaque`: each priorityClassName in it
    gaps: list[str] = field(default_factory=list)  # what could not be told of it

    @property
    def title(self) -> str:
        return f"{self.item.title} ({self.part})" if self.part else self.item.title

    def label(self, key: str) -> Spot | None:
        for labels in reversed(self.labels):
            if vet(labels, {}) and vet(labels.at(key), TEXT):
                return labels.at(key)
        return self.fields_as_labels.get(key)


@dataclass(frozen=True)
class ShapeSource:
    """How the objects of one kind make pods. `needs` are the other kinds that `read` looks up."""

    kind: ObjectKind
    read: Callable[[Item, Inventory], Iterable[Shape]]
    needs: Sequence[ObjectKind] = ()
    # A server has too many of these to list, so only those that name a queue are read.
    only_labelled: bool = True


@dataclass(frozen=True)
class DeviceCounter:
    """`count` gives the devices that one pod claims, by class. It raises LookupError if it cannot tell."""

    needs: Sequence[ObjectKind]
    count: Callable[[PodSet, str, Inventory], Mapping[str, int]]


def pod_spec(spot: Spot) -> dict[str, Any]:
    written = vet(spot, POD) or {}
    spec = {key: written[key] for key in POD if written.get(key)}
    for key in {"containers", "initContainers"} & spec.keys():
        spec[key] = [
            {name: one[name] for name in ("name", "resources", "restartPolicy") if one.get(name)}
            for one in spec[key]
        ]
    if spec.pop("affinity", None) and (required := dig(written, *REQUIRED_AFFINITY)):
        spec["affinity"] = {"nodeAffinity": {REQUIRED_AFFINITY[-1]: required}}
    return spec


def surge_of(replicas: int, strategy: Spot) -> int:
    """The extra pods that a Deployment makes while it rolls out."""
    written = vet(strategy, {"type": TEXT, "rollingUpdate": {"maxSurge": SHARE}})
    if dig(written, "type") == "Recreate":
        return 0
    most = str(dig(written, "rollingUpdate", "maxSurge", default="25%"))
    return math.ceil(replicas * int(most[:-1]) / 100) if most.endswith("%") else min(int(most), replicas)


SHAPE_SOURCES: Offer[Sequence[ShapeSource]] = Offer()
DEVICE_COUNTERS: Offer[DeviceCounter] = Offer()
