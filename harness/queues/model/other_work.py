"""Work that is bound for a queue, and whose pods no reader knows. Only the names in it can be judged."""

from collections.abc import Iterable, Iterator, Sequence

from harness.core.support.nested import leaves
from harness.kube.inventory.jobs import GenericJob
from harness.kube.inventory.objects import FieldRef, GroupKind, Inventory, KubeObject
from harness.kube.inventory.plain_pods import POD_KIND
from harness.kube.inventory.schema import PLACEHOLDER
from harness.kube.operators.kueue.names import DEFAULT_QUEUE, GROUP, PRIORITY_LABEL, QUEUE_LABEL
from harness.queues.model.kinds import LOCAL_QUEUE, WORKLOAD

# Kueue has an integration for each, so a LocalQueue named `default` takes those that name no queue.
INTEGRATED = frozenset(
    GroupKind(group, name)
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


def _fields_named(obj: KubeObject, name: str) -> list[FieldRef]:
    written = {key: value for key, value in obj.body.items() if key != "status"}
    return [obj.at(*key) for key, value in leaves(written) if key[-1:] == (name,) and value]


def queue_labels(obj: KubeObject) -> list[FieldRef]:
    """The mappings in which it names a queue: its own labels, or those of something that it makes."""
    mappings = (FieldRef(obj, ref.key[:-1]) for ref in _fields_named(obj, QUEUE_LABEL))
    return [one for one in mappings if one.key[-1:] in (("labels",), ("podLabels",))]


def missed_labels(obj: KubeObject, jobs: Sequence[GenericJob]) -> list[FieldRef]:
    """Where an object of a known kind names a queue, if its reader, which gave these jobs, saw none."""
    if obj.kind == WORKLOAD or any(job.is_template or job.label(QUEUE_LABEL) for job in jobs):
        return []
    # A reader knows whether the object's own label counts: a CronJob's does not.
    return [one for one in queue_labels(obj) if not (jobs and one.key == _OWN)]


def has_default_queue(obj: KubeObject, inventory: Inventory) -> bool:
    return bool(inventory.find(LOCAL_QUEUE, DEFAULT_QUEUE, obj.namespace))


def is_queued(obj: KubeObject, inventory: Inventory) -> bool:
    """For an object of a kind that nothing reads."""
    if obj.kind in INTEGRATED:
        return bool(queue_labels(obj)) or has_default_queue(obj, inventory)
    inert = obj.kind.group.endswith(_INERT_GROUPS) or obj.kind.name in _INERT_KINDS
    return not inert and bool(queue_labels(obj))


def is_queued_whole(job: GenericJob) -> bool:
    """Whether its kind's own integration takes it. Of the rest, it is not known which would."""
    return job.obj.kind in INTEGRATED and job.labels[0].key == _OWN


def _is_final(name: FieldRef) -> bool:
    """Some kinds fill in names as they run, as an Argo Workflow does. Such a name is not looked up."""
    return name.value is None or (isinstance(name.value, str) and not PLACEHOLDER.search(name.value))


def jobs_of(obj: KubeObject, labels: list[FieldRef]) -> Iterator[GenericJob]:
    """One for each place that names a queue. The object's own label stands for those inside it."""
    own = [one for one in labels if one.key == _OWN]
    # A chart's values are for objects whose namespace and final labels are not known.
    direct = [one for one in labels if not {"values", "valuesObject"} & set(one.key)]
    classes = [ref for ref in _fields_named(obj, "priorityClassName") if _is_final(ref)]
    gap = (
        f"The pods of this {obj.kind.name} are not read, so at most the names of its queue and its priority "
        "class are judged. Once you have seen it start, annotate it accept.mlconform.dev/not-judged."
    )
    for place in own or direct or [obj.at(*_OWN)]:
        final = _is_final(place.at(QUEUE_LABEL)) and _is_final(place.at(PRIORITY_LABEL))
        yield GenericJob(
            obj, [], [place] * final, opaque=True, pod_classes=classes if direct else [], gaps=[gap]
        )


def unaccounted(
    items: Iterable[KubeObject], inventory: Inventory, judged: Iterable[KubeObject]
) -> Iterator[KubeObject]:
    """Those that have not ended, and for which neither their owner stands, nor something `judged` of theirs."""
    present = {(obj.kind.name, obj.name, obj.namespace) for obj in (*inventory, *inventory.others)}
    decided = {(*owner, one.namespace) for one in judged for owner in one.owners}
    for obj in items:
        # A pod that Kueue holds back has a gate.
        started = obj.kind == POD_KIND and not obj.get("spec", "schedulingGates")
        owned = any((*owner, obj.namespace) in present for owner in obj.owners)
        if not (obj.has_ended or started or owned or (obj.kind.name, obj.name, obj.namespace) in decided):
            yield obj
