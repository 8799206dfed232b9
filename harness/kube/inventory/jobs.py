"""What an object asks of a cluster: the requests and placement of its pods, and never their env."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from harness.core.support.nested import dig
from harness.kube.inventory.objects import FieldRef, GroupKind, Inventory, KubeObject
from harness.kube.inventory.placement import REQUIRED_AFFINITY
from harness.kube.inventory.schema import AMOUNTS, LABELS, REQUIREMENTS, SHARE, TEXT, TOLERATIONS, validate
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
    """`count` pods alike. `spec` holds only the fields of `POD`, and `ref` is where they are written."""

    name: str
    count: int
    spec: Mapping[str, Any]
    ref: FieldRef


@dataclass(eq=False)
class GenericJob:
    """Anything that Kueue would make a Workload of: a job, a template for one, or pods that run for good."""

    obj: KubeObject
    pod_sets: Sequence[PodSet]
    labels: Sequence[FieldRef]  # the mappings that hold its labels; a later one wins
    part: str = ""  # which of the object's jobs this is, if it has several
    # Set where each pod queues by itself: the most that run at once, and how many more in a rollout.
    replicas: int | None = None
    surge: int = 0
    replicas_field: FieldRef | None = None
    owner: str = "Pod"  # with `replicas`: the kind that owns its pods
    serves: bool = False  # it is inference, whichever queue it is in
    is_template: bool = False  # nothing runs until a job uses it
    uses: KubeObject | None = None  # the template that it is made from
    fields_as_labels: Mapping[str, FieldRef] = field(default_factory=dict)  # where a field does a label's job
    opaque: bool = False  # its pods are not read at all
    pod_classes: Sequence[FieldRef] = ()  # with `opaque`: each priorityClassName in it
    members: Sequence[KubeObject] = ()  # the Pods of a pod group, of which `obj` is the first
    gaps: list[str] = field(default_factory=list)  # what could not be told of it

    @property
    def title(self) -> str:
        return f"{self.obj.title} ({self.part})" if self.part else self.obj.title

    def label(self, key: str) -> FieldRef | None:
        for labels in reversed(self.labels):
            if validate(labels, {}) and validate(labels.at(key), TEXT):
                return labels.at(key)
        return self.fields_as_labels.get(key)


@dataclass(frozen=True)
class JobReader:
    """How the objects of one kind make pods. `needs` are the other kinds that `read` looks up."""

    kind: GroupKind
    read: Callable[[KubeObject, Inventory], Iterable[GenericJob]]
    needs: Sequence[GroupKind] = ()
    # A server has too many of these to list, so only those that name a queue are read.
    only_labelled: bool = True


@dataclass(frozen=True)
class DeviceCounter:
    """`count` gives the devices that one pod claims, by class. It raises LookupError if it cannot tell."""

    needs: Sequence[GroupKind]
    count: Callable[[PodSet, str, Inventory], Mapping[str, int]]


def pod_spec(ref: FieldRef) -> dict[str, Any]:
    written = validate(ref, POD) or {}
    spec = {key: written[key] for key in POD if written.get(key)}
    for key in {"containers", "initContainers"} & spec.keys():
        spec[key] = [
            {name: one[name] for name in ("name", "resources", "restartPolicy") if one.get(name)}
            for one in spec[key]
        ]
    if spec.pop("affinity", None) and (required := dig(written, *REQUIRED_AFFINITY)):
        spec["affinity"] = {"nodeAffinity": {REQUIRED_AFFINITY[-1]: required}}
    return spec


def surge_of(replicas: int, strategy: FieldRef) -> int:
    """The extra pods that a Deployment makes while it rolls out."""
    written = validate(strategy, {"type": TEXT, "rollingUpdate": {"maxSurge": SHARE}})
    if dig(written, "type") == "Recreate":
        return 0
    most = str(dig(written, "rollingUpdate", "maxSurge", default="25%"))
    return math.ceil(replicas * int(most[:-1]) / 100) if most.endswith("%") else min(int(most), replicas)


JOB_READERS: Offer[Sequence[JobReader]] = Offer()
DEVICE_COUNTERS: Offer[DeviceCounter] = Offer()
