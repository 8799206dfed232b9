"""A queue setup: its queues, and each job with the queue and the priority that it would get."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

from harness.core.errors import UsageError
from harness.kube.inventory.jobs import GenericJob, JobReader, PodSet
from harness.kube.inventory.nodes import Nodes
from harness.kube.inventory.objects import (
    LIMIT_RANGE,
    NAMESPACE,
    NODE,
    PRIORITY_CLASS,
    RESOURCE_QUOTA,
    RUNTIME_CLASS,
    FieldRef,
    GroupKind,
    Inventory,
    KubeObject,
    Platform,
)
from harness.kube.inventory.placement import meets, requirements_of
from harness.kube.inventory.readers import job_readers, kinds_of_work
from harness.kube.inventory.requests import PodRequests, as_created
from harness.kube.inventory.scaling import SCALED_OBJECT
from harness.kube.inventory.schema import FLAG, INTEGER, LABELS, TEXT, validate
from harness.kube.operators.dra import pod_sets as dra
from harness.kube.operators.kueue.names import DEFAULT_QUEUE, PRIORITY_LABEL
from harness.queues.findings import Finding, unchecked
from harness.queues.model import kinds, management, other_work
from harness.queues.model.charges import ClaimTrouble, claimed, with_resources
from harness.queues.model.charges import PodSetResources as PodSetResources
from harness.queues.model.configuration import KueueConfig
from harness.queues.model.kinds import FLAVOR, LOCAL_QUEUE, WORKLOAD, WORKLOAD_PRIORITY
from harness.queues.model.quota import QuotaNode, quota_tree
from harness.queues.model.releases import NEWEST, Release
from harness.queues.rule_ids import RuleId

T = TypeVar("T")
NAME_LABEL = "kubernetes.io/metadata.name"
_SYSTEM_PRIORITIES = {"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}
_RUN_FOR_GOOD = ("Deployment", "StatefulSet", "LeaderWorkerSet", "RayService")


def kinds_listed() -> list[GroupKind]:
    """Those that are read from a cluster."""
    around = (NAMESPACE, NODE, LIMIT_RANGE, RESOURCE_QUOTA, PRIORITY_CLASS, RUNTIME_CLASS)
    return list(dict.fromkeys((*kinds.SETUP_KINDS, *around, *kinds_of_work())))


def kinds_read() -> list[GroupKind]:
    """Those that are read from files, where no status tells what the others did."""
    return [*kinds_listed(), kinds.PROVISIONING_CONFIG, dra.SLICE, SCALED_OBJECT]


@dataclass(eq=False)
class Workload:
    """What Kueue would make of a job, in one queue. `priority` is None if its class is missing or unread."""

    job: GenericJob
    namespace: str
    pod_sets: Sequence[PodSetResources]
    queue_label: FieldRef | None = None
    local: KubeObject | None = None
    queue: QuotaNode | None = None
    priority: int | None = 0
    priority_class: tuple[GroupKind, FieldRef] | None = None
    claims: ClaimTrouble = field(default_factory=ClaimTrouble)
    gaps: list[str] = field(default_factory=list)

    @property
    def title(self) -> str:
        return self.job.title

    @property
    def is_queued(self) -> bool:
        return bool(self.queue_label or self.local)

    def not_judged(self) -> Iterator[Finding]:
        """Its gaps. Where they leave no request to hold against a quota, the work itself is not judged."""
        whole = not (self.job.is_template or any(pods.requests for pods in self.pod_sets))
        what = f"Whether {self.title} is admitted" if whole else f"Part of {self.title}"
        return (unchecked(what, gap, self.job.obj.at(), blocking=whole, stops=(self,)) for gap in self.gaps)

    def requests_of(self, pods: PodSet, inventory: Inventory) -> PodRequests:
        return PodRequests(pods, self.namespace, inventory, is_pod=self.job.queues_pods)


def _rank_of(workload: Workload) -> tuple[QuotaNode | None, int | None]:
    return workload.queue, workload.priority if workload.priority_class else None


@dataclass(eq=False)
class QueueSetup:
    inventory: Inventory
    settings: KueueConfig
    named_inference: Collection[str] = ()  # ClusterQueues that serve it, besides those that services use
    pairs: Mapping[str, str] = field(default_factory=dict)  # a template's name, and its ClusterQueue
    autoscaled: bool = False
    unlisted: Collection[str] = ()  # resources that nodes may have without listing them
    release: Release = NEWEST
    release_is_exact: bool = True  # it is the user's own, and not only the nearest to theirs
    accepted: Collection[RuleId] = ()  # everywhere
    strict: bool = False  # warnings fail

    def __post_init__(self) -> None:
        gates = self.settings.written.get("featureGates") or {}
        self.inventory = self.inventory.on(Platform(self.release.kueue, self.release.trainer, gates))
        self._known: dict[Hashable, Any] = {}
        self.queues, self.cohorts = quota_tree(self.inventory)
        self.local_queues: dict[str, list[KubeObject]] = defaultdict(list)
        for local in self.inventory.of(LOCAL_QUEUE):
            self.local_queues[local.get("spec", "clusterQueue")].append(local)
        jobs = list(self._jobs())
        self.idle = [job for job in jobs if job.idle]
        self.workloads = [workload for job in jobs if not job.idle for workload in self._workloads(job)]
        self.users: dict[QuotaNode | None, list[Workload]] = defaultdict(list)
        for workload in self.workloads:
            self.users[workload.queue].append(workload)

    def once(self, derive: Callable[..., T], *of: Hashable) -> T:
        """`derive(setup, *of)`, worked out once however many rules ask."""
        if (key := (derive, *of)) not in self._known:
            self._known[key] = derive(self, *of)
        found: T = self._known[key]
        return found

    @property
    def nodes(self) -> Nodes:
        return self.inventory.once(Nodes)

    @cached_property
    def inference_queues(self) -> Collection[QuotaNode]:
        named = {workload.queue.name for workload in self.workloads if workload.job.serves and workload.queue}
        named.update(self.named_inference)
        return dict.fromkeys(one for one in self.queues.values() if one.name in named).keys()

    def is_inference(self, workload: Workload) -> bool:
        """What runs for good counts, in a queue that is named as inference or with a service's own class."""
        named = workload.queue is not None and workload.queue.name in self.named_inference
        alike = named or _rank_of(workload) in self._ranks_of_services
        return workload.job.serves or (alike and workload.job.owner in _RUN_FOR_GOOD)

    @cached_property
    def _ranks_of_services(self) -> set[tuple[QuotaNode | None, int | None]]:
        return {
            _rank_of(one)
            for one in self.workloads
            if one.job.serves and one.priority_class and one.priority is not None
        }

    def serving(self, queue: QuotaNode) -> list[Workload]:
        return list(filter(self.is_inference, self.users[queue]))

    def training(self, queue: QuotaNode) -> list[Workload]:
        return [workload for workload in self.users[queue] if not self.is_inference(workload)]

    def flavor(self, name: str) -> dict[str, Any] | None:
        obj = self.inventory.find(FLAVOR, name)
        return dict(obj.get("spec", default={})) if obj else None

    def is_stopped(self, obj: KubeObject) -> bool:
        return obj.get("spec", "stopPolicy") in ("Hold", "HoldAndDrain")

    def has_flavors(self, queue: QuotaNode) -> bool:
        return all(self.inventory.find(FLAVOR, name) for name in queue.flavors)

    def is_active(self, queue: QuotaNode) -> bool:
        """But for its topologies and admission checks, which a copy of it does without."""
        return self.has_flavors(queue) and not queue.in_cycle and not self.is_stopped(queue.spec.obj)

    def selects(self, selector: Mapping[str, Any] | None, namespace: str) -> bool | None:
        """None if it hangs on the labels of a namespace that could not be read."""
        if selector is None:
            return False
        obj = self.inventory.find(NAMESPACE, namespace)
        labels = ((obj and validate(obj.at("metadata", "labels"), LABELS)) or {}) | {NAME_LABEL: namespace}
        wanted = requirements_of(selector)
        settled = [one for one in wanted if obj or one["key"] == NAME_LABEL]
        return all(meets(labels, one) for one in settled) and (len(settled) == len(wanted) or None)

    def manages_kind(self, job: GenericJob) -> bool | None:
        """With no Configuration it is taken to. None if one among files lists no integrations."""
        frameworks = self.settings.frameworks
        if self.settings.obj is None or job.obj.kind == WORKLOAD or job.is_template:
            return True
        wanted = management.integrations_for(job, self.release.kueue)
        listed = not set(wanted).isdisjoint(frameworks or ["batch/job"])
        return listed or (None if self.inventory.from_files and not frameworks else False)

    def manages_namespace(self, job: GenericJob, *, labelled: bool) -> bool | None:
        """Before 0.15 a job that named its queue was managed anywhere, though a bare pod was not."""
        respected = self.inventory.platform.gate("ManagedJobsNamespaceSelectorAlwaysRespected", since=(0, 15))
        if (
            job.obj.kind == WORKLOAD
            or job.is_template
            or (labelled and not respected and not job.queues_pods)
        ):
            return True
        return self.selects(self.settings.managed_namespaces, job.obj.namespace)

    def is_left_alone(self, workload: Workload) -> bool:
        """Whether Kueue is known not to take it, whatever it names."""
        job = workload.job
        managed = (self.manages_kind(job), self.manages_namespace(job, labelled=workload.is_queued))
        return bool(job.left_alone) or (
            False in managed and (not job.opaque or other_work.is_queued_whole(job))
        )

    def knows_cohort_of(self, queue: QuotaNode) -> bool:
        """A Cohort that could not be listed may own quota, or have a parent."""
        return not (queue.parent and kinds.COHORT in self.inventory.unread)

    def _jobs(self) -> Iterator[GenericJob]:
        inventory = self.inventory
        read = {obj: self._read(one, obj) for one in job_readers() for obj in inventory.of(one.kind)}
        # On a cluster, a Workload stands for whatever else waits.
        if inventory.from_files:
            members = {pod for jobs in read.values() for job in jobs for pod in job.members}
            missed = {obj: other_work.queue_labels(obj) for obj in inventory.others}
            for obj, jobs in read.items():
                if obj not in members and (labels := other_work.missed_labels(obj, jobs)):
                    missed[obj] = labels
            known = (one for one in read if read[one] or one.condition("QuotaReserved"))
            for obj in other_work.unaccounted(missed, inventory, known):
                read[obj] = list(other_work.jobs_of(obj, missed[obj]))
        return (job for jobs in read.values() for job in jobs)

    def _read(self, reader: JobReader, obj: KubeObject) -> list[GenericJob]:
        try:
            return list(reader.read(obj, self.inventory))
        except UsageError:
            # Nothing matters in what no queue will see.
            queued = other_work.queue_labels(obj) or other_work.has_default_queue(obj, self.inventory)
            if queued or not reader.only_labelled:
                raise
            return []

    def _workloads(self, job: GenericJob) -> Iterator[Workload]:
        label, namespace = management.queue_label(job, self.release.kueue), job.obj.namespace
        if job.is_template and job.obj.name in self.pairs:
            workload = self._workload(job, namespace)
            workload.queue = self.queues.get(self.pairs[job.obj.name])
            yield workload
        elif job.is_template and label and not namespace:
            named = [local for local in self.inventory.of(LOCAL_QUEUE) if local.name == label.value]
            yield from (self._workload(job, one.namespace, label, one) for one in named)
            yield from [] if named else [self._workload(job, namespace, label)]
        else:
            name = label.value if label else DEFAULT_QUEUE if self._takes_default(job) else ""
            yield self._workload(job, namespace, label, self.inventory.find(LOCAL_QUEUE, name, namespace))

    def _takes_default(self, job: GenericJob) -> bool:
        """A LocalQueue named `default` takes whatever Kueue manages in its namespace, and names no queue."""
        managed = (self.manages_kind(job), self.manages_namespace(job, labelled=True))
        return not (job.is_template or job.left_alone or False in managed)

    def _workload(
        self, job: GenericJob, namespace: str, label: FieldRef | None = None, local: KubeObject | None = None
    ) -> Workload:
        workload = Workload(job, namespace, [], label, local)
        workload.queue = self.queues.get(local.get("spec", "clusterQueue")) if local else None
        workload.pod_sets = [self._with_resources(workload, pods) for pods in job.pod_sets]
        workload.gaps = list(dict.fromkeys([*job.gaps, *workload.claims.gaps]))
        self._rank(workload)
        return workload

    def _with_resources(self, workload: Workload, pods: PodSet) -> PodSetResources:
        inventory, devices = self.inventory, {}
        pods = as_created(pods, inventory) if workload.job.queues_pods else pods
        if pods.spec.get("resourceClaims"):
            claims = dra.claims_of(pods, workload.namespace, inventory)
            devices = claimed(pods, claims, inventory, self.settings, workload.claims)
            workload.job.references += [([dra.TEMPLATE], claims.absent)] if claims.absent else []
        return with_resources(
            pods, workload.requests_of(pods, inventory).total(), devices, inventory, self.settings
        )

    def _rank(self, workload: Workload) -> None:
        job = workload.job
        named = [one for one in job.pod_sets if one.spec.get("priorityClassName")]
        own = job.obj.get("spec", "priority") if job.obj.kind == WORKLOAD else None
        if own is not None:
            workload.priority = own
        elif label := job.label(PRIORITY_LABEL):
            workload.priority_class = WORKLOAD_PRIORITY, label
            workload.priority = self.value_of(WORKLOAD_PRIORITY, label.value)
        elif job.own_class:
            workload.priority_class = PRIORITY_CLASS, job.own_class
            workload.priority = self.value_of(PRIORITY_CLASS, job.own_class.value)
        elif named:
            workload.priority_class = PRIORITY_CLASS, named[0].ref.at("priorityClassName")
            workload.priority = self.value_of(PRIORITY_CLASS, named[0].spec["priorityClassName"])
        else:
            workload.priority = self._default_priority

    @cached_property
    def _default_priority(self) -> int | None:
        if PRIORITY_CLASS in self.inventory.unread:
            return None
        schema = {"value!": INTEGER, "globalDefault": FLAG}
        classes = (validate(one.at(), schema) for one in self.inventory.of(PRIORITY_CLASS))
        return int(min((one["value"] for one in classes if one.get("globalDefault")), default=0))

    def value_of(self, kind: GroupKind, name: str) -> int | None:
        if obj := self.inventory.find(kind, name):
            return int(validate(obj.at(), {"value!": INTEGER, "metadata": {"name": TEXT}})["value"])
        return _SYSTEM_PRIORITIES.get(name) if kind == PRIORITY_CLASS else None
