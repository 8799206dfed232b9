"""What an object asks of a cluster: the requests and placement of its pods, and never their env."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal

from harness.core.support.nested import dig
from harness.kube.inventory.objects import FieldRef, GroupKind, Inventory, KubeObject
from harness.kube.inventory.placement import REQUIRED_AFFINITY
from harness.kube.inventory.schema import (
    AMOUNTS,
    COUNT,
    FLAG,
    LABELS,
    REQUIREMENTS,
    SHARE,
    TEXT,
    TOLERATIONS,
    validate,
)
from harness.kube.operators.kueue.names import GROUP

RESOURCES = {"requests": AMOUNTS, "limits": AMOUNTS}
_CONTAINERS = [{"resources": RESOURCES, "restartPolicy": TEXT}]
_TERMS = {"nodeSelectorTerms": [{"matchExpressions": REQUIREMENTS, "matchFields": REQUIREMENTS}]}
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
    count: int  # under partial admission, the fewest that will do
    spec: Mapping[str, Any]
    ref: FieldRef
    _: KW_ONLY
    full_count: int = 0  # under partial admission, how many it would like
    annotations: Mapping[str, FieldRef] = field(default_factory=dict)  # Kueue's, without its prefix
    template: FieldRef | None = None  # the pod template that `ref` is the spec of, if it is one
    sized_at: FieldRef | None = None  # its resources, where they are written apart from `ref`

    def field_of(self, resource: str) -> FieldRef:
        """Where it asks for a resource."""
        containers = [one for key in ("containers", "initContainers") for one in self.ref.at(key).each()]
        places = filter(None, [self.sized_at, *(one.at("resources") for one in containers)])
        fields = (place.at(key, resource) for place in places for key in ("requests", "limits"))
        return next((one for one in fields if one.value is not None), self.ref)


@dataclass(frozen=True)
class Flaw:
    """Something for which a job is refused. Kueue's webhook looks only at the jobs that it manages."""

    ref: FieldRef
    problem: str
    fix: str
    by: Literal["Kueue", "the server", "its operator"] = "Kueue"


@dataclass(eq=False)
class GenericJob:
    """Anything that Kueue would make a Workload of: a job, a template for one, or pods that run for good."""

    obj: KubeObject
    pod_sets: Sequence[PodSet]
    labels: Sequence[FieldRef]  # the mappings that hold its labels; a later one wins
    part: str = ""  # which of the object's jobs this is, if it has several
    # Set where it makes many Workloads alike: the most that run at once, and how many more in a rollout.
    replicas: int | None = None
    surge: int = 0
    replicas_field: FieldRef | None = None
    fewest_replicas: int | None = None  # where an autoscaler sets them
    owner: str = "Pod"  # with `replicas`: the kind that owns its pods
    queues_pods: bool = False  # Kueue sees its pods as the server made them, and not their template
    serves: bool = False  # it is inference, whichever queue it is in
    is_template: bool = False  # nothing runs until a job uses it
    uses: KubeObject | None = None  # the template that it is made from
    chose_its_size: bool = True  # false where its template adds devices to what it asks for
    fields_as_labels: Mapping[str, FieldRef] = field(default_factory=dict)  # where a field does a label's job
    opaque: bool = False  # its pods are not read at all
    pod_classes: Sequence[FieldRef] = ()  # with `opaque`: each priorityClassName in it
    own_class: FieldRef | None = None  # a PriorityClass that it names apart from its pods
    members: Sequence[KubeObject] = ()  # the Pods of a pod group, of which `obj` is the first
    suspended: FieldRef | None = None  # the field by which it is created suspended
    idle: str = ""  # why it makes no pods for now
    left_alone: Flaw | None = None  # why Kueue takes no job of this form
    incomplete: Flaw | None = None  # why its pods form no group
    stalled_rollout: Flaw | None = None  # why Kueue would never let it finish one
    flaws: list[Flaw] = field(default_factory=list)
    references: list[tuple[Sequence[GroupKind], FieldRef]] = field(default_factory=list)  # that lead nowhere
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


def count_at(ref: FieldRef, default: int = 1) -> int:
    written = validate(ref, COUNT)
    return default if written is None else int(written)


def if_true(ref: FieldRef) -> FieldRef | None:
    return ref if validate(ref, FLAG) else None


def kueue_annotations(*metadata: FieldRef) -> dict[str, FieldRef]:
    """Those in these blocks of metadata, without Kueue's prefix. A later block wins."""
    found = {}
    for block in metadata:
        for key in dig(validate(block, {"annotations": {}}), "annotations", default={}):
            group, _, name = key.partition("/")
            if group == GROUP and validate(block.at("annotations", key), TEXT) is not None:
                found[name] = block.at("annotations", key)
    return found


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


def pods_of(name: str, count: int, template: FieldRef) -> PodSet:
    """From a pod template, or a Pod."""
    validate(template, {})
    annotations, spec = kueue_annotations(template.at("metadata")), template.at("spec")
    return PodSet(name, count, pod_spec(spec), spec, annotations=annotations, template=template)


def share_of(replicas: int, most: object) -> int:
    """A count or a percentage of some replicas, as `maxSurge` is."""
    text = str(most)
    return math.ceil(replicas * int(text[:-1]) / 100) if text.endswith("%") else min(int(text), replicas)


def surge_of(replicas: int, strategy: FieldRef) -> int:
    """The extra pods that a Deployment makes while it rolls out."""
    written = validate(strategy, {"type": TEXT, "rollingUpdate": {"maxSurge": SHARE}})
    recreates = dig(written, "type") == "Recreate"
    return 0 if recreates else share_of(replicas, dig(written, "rollingUpdate", "maxSurge", default="25%"))


def is_elastic(metadata: FieldRef, inventory: Inventory) -> bool:
    asked = kueue_annotations(metadata).get("elastic-job")
    gated = inventory.platform.gate("ElasticJobsViaWorkloadSlices", since=(0, 18))
    return gated and asked is not None and asked.value == "true"
