"""Keeps a case's work out of other people's queues, and puts it in one of its own where the site demands one."""

from copy import deepcopy

from harness.core.capabilities import Need
from harness.core.errors import Inconclusive, Missing, Skip
from harness.core.support.nested import dig, mappings, merged
from harness.core.target.cluster import ClusterSection
from harness.kube.api.discovery import Kind
from harness.kube.case.placeholder import observation
from harness.kube.case.queueing import Admission, Queueing
from harness.kube.case.refusals import Rejected
from harness.kube.objects import Object, label, name_of, pod_specs, uid_of
from harness.kube.operators.kueue.blockers import has_default_queue, is_managed
from harness.kube.operators.kueue.config import THROUGH_PODS
from harness.kube.operators.kueue.facts import KueueFacts
from harness.kube.operators.kueue.names import (
    ADMISSION_GATE,
    DEFAULT_QUEUE,
    GROUP,
    HELD_PODS_ANNOTATION,
    MANAGED_LABEL,
    MULTIKUEUE,
    QUEUE_KINDS,
    QUEUE_LABEL,
)
from harness.kube.operators.kueue.scheduler import KueueScheduler
from harness.kube.operators.kueue.workload import Workload
from harness.kube.pods.cluster import Cluster


def routing_for(cluster: Cluster) -> "QueueRouting | None":
    return QueueRouting(cluster) if GROUP in cluster.facts.served else None


def lent_queue_labels(settings: ClusterSection) -> dict[str, str]:
    return {QUEUE_LABEL: settings.queues.training} if settings.queues else {}


class QueueRouting(Queueing):
    """The configuration tells what it can. A dry run of each piece of work tells the rest."""

    own_kinds = frozenset(QUEUE_KINDS)

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._facts = cluster.facts.of(KueueFacts)
        self._required = bool(self._facts.queue_required)
        self._sent_to: dict[str, str] = {}
        self._workloads: dict[str, Workload] = {}

    def routed(self, manifest: Object, *, patient: bool = True) -> Object:
        if name_of(manifest) in self._sent_to and label(manifest, QUEUE_LABEL):
            return manifest
        by_the_case = label(manifest, QUEUE_LABEL)
        if not by_the_case:
            if not self._must_queue(manifest, patient):
                return manifest
            manifest = self._in_queue(manifest, KueueScheduler(self._cluster).for_helpers().name)
        queue, kind = label(manifest, QUEUE_LABEL), self._cluster.kind_of(manifest)
        through_pods = kind.integration in THROUGH_PODS
        is_job = bool(kind.dependants and kind.integration and not (kind.labels_reach or through_pods))
        # Only a job that is sent unsuspended shows whether Kueue holds it.
        answer = self._answer(merged(manifest, kind.suspension(None)) if is_job else manifest, patient)
        if isinstance(answer, dict):
            self._require_it_stays_in(queue, answer)
            if is_job or (through_pods and by_the_case):
                self._require_it_is_held(kind, answer)
            elif kind.dependants and not (kind.integration or kind.labels_reach):
                self._require_no_default_queue_takes(kind, queue, answer)
        elif is_job:  # the real call may yet be accepted, with nothing known of Kueue's part
            manifest = merged(manifest, kind.suspension(True))
        self._sent_to[name_of(manifest)] = queue
        return manifest

    def admission_of(self, obj: Object) -> Admission | None:
        cluster, queue = self._cluster, self._sent_to.get(name_of(obj))
        if obj["kind"] == "Pod":
            queue = label(obj, QUEUE_LABEL) if label(obj, MANAGED_LABEL) else None
        elif self._facts.left_out or not is_managed(cluster.kind_of(obj), cluster.routes, self._facts.config):
            queue = None
        if queue and uid_of(obj) not in self._workloads:
            self._workloads[uid_of(obj)] = Workload(cluster, obj, queue)
        return self._workloads.get(uid_of(obj))

    def _require_it_stays_in(self, queue: str, answer: Object) -> None:
        what = f"{answer['kind']} {name_of(answer)}"
        if (other := label(answer, QUEUE_LABEL)) not in ("", queue):
            raise Skip(
                Missing.UNSAFE,
                f"Admission moves {what} from the queue {queue} to {other}, "
                "where it could displace other people's work",
                f"Exempt the run's namespace, or set cluster.queues.training to {other} if that preempts nothing.",
            )
        if dig(answer, "spec", "managedBy") == MULTIKUEUE:
            raise Skip(
                Missing.UNSAFE,
                f"MultiKueue would send {what} from the queue {queue} to another cluster",
                "Set cluster.queues.training to a queue with no admission check.",
            )

    @observation
    def _require_it_is_held(self, kind: Kind, answer: Object) -> None:
        """Kueue holds what it manages, whatever its configuration was read to say."""
        if label(answer, QUEUE_LABEL) and not _is_held(kind, answer):
            raise Skip(
                Missing.UNSUPPORTED,
                f"Kueue does not suspend a {kind.name} that names a queue, so it would run outside its quota",
                f"Add {kind.integration} to Kueue's integrations.frameworks, "
                "and have its managedJobsNamespaceSelector take the run's namespace.",
            )

    def _require_no_default_queue_takes(self, kind: Kind, queue: str, answer: Object) -> None:
        """For a kind of job that names no integration. Unless Kueue manages it, what it makes names no queue."""
        unforeseen = not (_is_held(kind, answer) or self._facts.config) and queue != DEFAULT_QUEUE
        if unforeseen and self._has_default_queue() is not False:
            raise Skip(
                Missing.UNSAFE,
                f"Kueue does not manage {kind.name} {name_of(answer)}, "
                f"so the LocalQueue {DEFAULT_QUEUE} could take what it makes",
                f"Add its integration to Kueue, or set cluster.queues.training to {DEFAULT_QUEUE}.",
            )

    def _has_default_queue(self) -> bool | None:
        """Asked afresh, since a site may give each new namespace such a queue at any time."""
        return has_default_queue(self._cluster.client, self._cluster.routes, self._cluster.namespace)

    def _must_queue(self, manifest: Object, patient: bool) -> bool:
        self._required = self._required or self._takes_what_it_makes(manifest)
        if self._required:
            return True
        answer = self._answer(manifest, patient)
        if isinstance(answer, str):
            # A policy that wants a queue says something else, or nothing, once there is one.
            trial = self._in_queue(manifest, f"{self._cluster.prefix}helpers")
            return self._cluster.case.has(Need.KUEUE) and self._answer(trial, patient) != answer
        self._required = _is_taken(self._cluster.kind_of(manifest), answer, manifest)
        return self._required

    def _takes_what_it_makes(self, manifest: Object) -> bool:
        """A dry run shows nothing of what a controller makes of the object, such as a Deployment."""
        cluster, default = self._cluster, self._has_default_queue()
        if default or (default is False and self._facts.config):
            return default
        if (pod := next(pod_specs(manifest), None)) is None:
            return False
        container = {"name": "node", "image": pod["containers"][0].get("image")}
        template = {"spec": {"restartPolicy": "Never", "containers": [container]}}
        trial = merged(cluster.render("job", name_of(manifest), pod=template), {"spec": {"suspend": None}})
        try:
            return _is_taken(cluster.kind_of(trial), cluster.dry_run(trial), trial)
        except (Rejected, Inconclusive):
            return default is None and manifest["kind"] != "Pod"  # nothing rules a default queue out

    def _answer(self, manifest: Object, patient: bool) -> Object | str:
        """What the server would store, or the words of its refusal, which the real call will meet again."""
        try:
            return self._cluster.dry_run(manifest, patient=patient)
        except Rejected as refusal:
            return str(refusal.observed)

    def _in_queue(self, manifest: Object, queue: str) -> Object:
        """Of a kind that no operator declared, Kueue may manage any of the templates."""
        labelled = deepcopy(manifest)
        undeclared = self._cluster.kind_of(manifest).dependants is None
        inner = mappings(labelled.get("spec")) if undeclared else []
        for template in [labelled, *(one for one in inner if any(pod_specs(one.get("spec"))))]:
            template["metadata"] = merged(template.get("metadata"), {"labels": {QUEUE_LABEL: queue}})
        return labelled


def _is_held(kind: Kind, obj: Object) -> bool:
    if kind.integration in THROUGH_PODS:
        return any(HELD_PODS_ANNOTATION in part for part in mappings(obj.get("spec")))
    return bool(dig(obj, *kind.suspend))


def _is_taken(kind: Kind, answer: Object, sent: Object) -> bool:
    gated = {"name": ADMISSION_GATE} in dig(answer, "spec", "schedulingGates", default=[])
    return bool(label(answer, QUEUE_LABEL)) or gated or (_is_held(kind, answer) and not _is_held(kind, sent))
