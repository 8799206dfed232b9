"""Work that is bound for a queue, and whose pods no reader knows. Only the names in it can be judged."""

from collections.abc import Iterable, Iterator, Sequence

from harness.core.support.nested import leaves
from harness.kube.inventory.fields import PLACEHOLDER
from harness.kube.inventory.items import Inventory, Item, ObjectKind, Spot
from harness.kube.inventory.shapes import Shape
from harness.kube.inventory.workloads import POD_KIND
from harness.kube.operators.kueue.names import DEFAULT_QUEUE, GROUP, PRIORITY_LABEL, QUEUE_LABEL
from harness.queues.setup.kinds import LOCAL_QUEUE, WORKLOAD

# Kueue has an integration for each, so a LocalQueue named `default` takes those that name no queue.
INTEGRATED = frozenset(
    ObjectKind(group, name)
    for group, names in {
        "ray.io": "RayJob RayCluster RayService",
        "kubeflow.org": "PyTorchJob TFJob XGBoostJob PaddleJob JAXJob MPIJob",
        "leaderworkerset.x-k8s.io": "LeaderWorkerSet",
        "workload.codeflare.dev": "AppWrapper",
        "sparkoperator.k8s.io": "SparkApplication",
    }.items()
    for name in names.split()
)
# These make no pods. They have the label from a chart's common labels, or in a policy that adds it.
_INERT_GROUPS = (".k8s.io", GROUP, "kyverno.io", "gatekeeper.sh", "monitoring.coreos.com")
_INERT_KINDS = {
    *("Service", "Endpoints", "Secret", "ServiceAccount", "PersistentVolume", "PersistentVolumeClaim"),
    *("ResourceQuota", "PodDisruptionBudget", "HorizontalPodAutoscaler", "ControllerRevision"),
}
_OWN = ("metadata", "labels")
_ENDED = ("Complete", "Completed", "Succeeded", "Failed")


def _fields_named(item: Item, name: str) -> list[Spot]:
    written = {key: value for key, value in item.body.items() if key != "status"}
    return [item.at(*key) for key, value in leaves(written) if key[-1:] == (name,) and value]


def queue_labels(item: Item) -> list[Spot]:
    """The mappings in which it names a queue: its own labels, or those of something that it makes."""
    holders = (Spot(item, spot.key[:-1]) for spot in _fields_named(item, QUEUE_LABEL))
    return [one for one in holders if one.key[-1:] in (("labels",), ("podLabels",))]


def missed_labels(item: Item, shapes: Sequence[Shape]) -> list[Spot]:
    """Where an object of a known kind names a queue, if its reader, which gave these shapes, saw none."""
    if item.kind == WORKLOAD or any(shape.is_template or shape.label(QUEUE_LABEL) for shape in shapes):
        return []
    # A reader knows whether the object's own label counts: a CronJob's does not.
    return [one for one in queue_labels(item) if not (shapes and one.key == _OWN)]


def has_default_queue(item: Item, inventory: Inventory) -> bool:
    return bool(inventory.find(LOCAL_QUEUE, DEFAULT_QUEUE, item.namespace))


def is_queued(item: Item, inventory: Inventory) -> bool:
    """For an object of a kind that nothing reads."""
    if item.kind in INTEGRATED:
        return bool(queue_labels(item)) or has_default_queue(item, inventory)
    inert = item.kind.group.endswith(_INERT_GROUPS) or item.kind.name in _INERT_KINDS
    return not inert and bool(queue_labels(item))


def is_queued_whole(shape: Shape) -> bool:
    """Whether its kind's own integration takes it. Of the rest, it is not known which would."""
    return shape.item.kind in INTEGRATED and shape.labels[0].key == _OWN


def _is_final(name: Spot) -> bool:
    """Some kinds fill in names as they run, as an Argo Workflow does. Such a name is not looked up."""
    return name.value is None or (isinstance(name.value, str) and not PLACEHOLDER.search(name.value))


def shapes_of(item: Item, labels: list[Spot]) -> Iterator[Shape]:
    """One for each place that names a queue. The object's own label stands for those inside it."""
    own = [one for one in labels if one.key == _OWN]
    # A chart's values are for objects whose namespace and final labels are not known.
    direct = [one for one in labels if not {"values", "valuesObject"} & set(one.key)]
    classes = [spot for spot in _fields_named(item, "priorityClassName") if _is_final(spot)]
    gap = (
        f"The pods of this {item.kind.name} are not read, so at most the names of its queue and its priority "
        "class are judged. Submit it to see whether it starts, and leave its file out of the check."
    )
    for place in own or direct or [item.at(*_OWN)]:
        final = _is_final(place.at(QUEUE_LABEL)) and _is_final(place.at(PRIORITY_LABEL))
        yield Shape(item, [], [place] * final, opaque=True, pod_classes=classes if direct else [], gaps=[gap])


def unaccounted(items: Iterable[Item], inventory: Inventory, workloads: Iterable[Item]) -> Iterator[Item]:
    """Those that have not ended, and that neither their owner nor one of these Workloads stands for."""
    present = {(item.kind.name, item.name, item.namespace) for item in (*inventory, *inventory.others)}
    decided = {(*owner, one.namespace) for one in workloads for owner in one.owners}
    for item in items:
        states = [item.get("status", key) for key in ("phase", "jobDeploymentStatus")]
        ended = any(name in states or item.condition(name) for name in _ENDED)
        # A pod that Kueue holds back has a gate.
        started = item.kind == POD_KIND and not item.get("spec", "schedulingGates")
        owned = any((*owner, item.namespace) in present for owner in item.owners)
        if not (ended or started or owned or (item.kind.name, item.name, item.namespace) in decided):
            yield item
