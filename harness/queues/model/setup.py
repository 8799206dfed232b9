"""A queue setup: its queues, and each job with the queue and the priority that it would get."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from typing import Any

from harness.core.errors import UsageError
from harness.kube.inventory import builtin_jobs
from harness.kube.inventory.amounts import Amounts, summed
from harness.kube.inventory.jobs import DEVICE_COUNTERS, JOB_READERS, GenericJob, JobReader, PodSet
from harness.kube.inventory.objects import (
    LIMIT_RANGE,
    NAMESPACE,
    NODE,
    PRIORITY_CLASS,
    RUNTIME_CLASS,
    FieldRef,
    GroupKind,
    Inventory,
    KubeObject,
)
from harness.kube.inventory.placement import meets, requirements_of
from harness.kube.inventory.requests import PodRequests
from harness.kube.inventory.schema import FLAG, INTEGER, LABELS, TEXT, validate
from harness.kube.operators.kueue.names import DEFAULT_QUEUE, PRIORITY_LABEL, QUEUE_LABEL
from harness.queues.findings import Finding, unchecked
from harness.queues.model import kinds, other_work
from harness.queues.model.configuration import KueueConfig
from harness.queues.model.kinds import FLAVOR, LOCAL_QUEUE, WORKLOAD, WORKLOAD_PRIORITY
from harness.queues.model.quota import QuotaNode, quota_tree
from harness.queues.model.releases import NEWEST, Release
from harness.queues.rule_ids import RuleId

NAME_LABEL = "kubernetes.io/metadata.name"
_SYSTEM_PRIORITIES = {"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}


def job_readers() -> list[JobReader]:
    return [*builtin_jobs.READERS, *(reader for readers in JOB_READERS.given() for reader in readers)]


def kinds_read() -> list[GroupKind]:
    own = (*kinds.QUEUE_KINDS, kinds.TOPOLOGY, NAMESPACE, NODE, LIMIT_RANGE, PRIORITY_CLASS, RUNTIME_CLASS)
    makers = (kind for reader in job_readers() for kind in (reader.kind, *reader.needs))
    claims = (kind for counter in DEVICE_COUNTERS.given() for kind in counter.needs)
    return list(dict.fromkeys((*own, *makers, *claims)))


def kinds_listed() -> list[GroupKind]:
    """Those read from a cluster, where a queue's own status tells of its topology."""
    return [kind for kind in kinds_read() if kind != kinds.TOPOLOGY]


@dataclass(frozen=True)
class PodSetResources(PodSet):
    """A set of pods, with what each requests and what Kueue charges for each."""

    requests: Amounts
    charge: Amounts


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
    gaps: list[str] = field(default_factory=list)

    @property
    def title(self) -> str:
        return self.job.title

    def not_judged(self) -> Iterator[Finding]:
        """Its gaps. Where they leave no request to hold against a quota, the work itself is not judged."""
        whole = not (self.job.is_template or any(pods.requests for pods in self.pod_sets))
        what = f"Whether {self.title} is admitted" if whole else f"Part of {self.title}"
        return (unchecked(what, gap, self.job.obj.at(), blocking=whole) for gap in self.gaps)

    def requests_of(self, pods: PodSet, inventory: Inventory) -> PodRequests:
        return PodRequests(pods, self.namespace, inventory, is_pod=self.job.replicas is not None)


@dataclass(eq=False)
class QueueSetup:
    inventory: Inventory
    settings: KueueConfig
    named_inference: Collection[str] = ()  # ClusterQueues that serve it, besides those that services use
    pairs: Mapping[str, str] = field(default_factory=dict)  # a template's name, and its ClusterQueue
    autoscaled: bool = False
    unlisted: Collection[str] = ()  # resources that nodes may have without listing them
    release: Release = NEWEST
    accepted: Collection[RuleId] = ()  # everywhere
    strict: bool = False  # warnings fail

    def __post_init__(self) -> None:
        self.queues, self.cohorts = quota_tree(self.inventory)
        self.local_queues: dict[str, list[KubeObject]] = defaultdict(list)
        for local in self.inventory.of(LOCAL_QUEUE):
            self.local_queues[local.get("spec", "clusterQueue")].append(local)
        self._counters = DEVICE_COUNTERS.given()
        self.workloads = [workload for job in self._jobs() for workload in self._workloads(job)]
        self.users: dict[QuotaNode | None, list[Workload]] = defaultdict(list)
        for workload in self.workloads:
            self.users[workload.queue].append(workload)

    @cached_property
    def inference_queues(self) -> list[QuotaNode]:
        serving = {workload.queue for workload in self.workloads if workload.job.serves}
        return [one for one in self.queues.values() if one in serving or one.name in self.named_inference]

    def serving(self, queue: QuotaNode) -> list[Workload]:
        """In a queue that is named as inference, whatever runs for good counts as inference."""
        named = queue.name in self.named_inference
        return [
            workload
            for workload in self.users[queue]
            if workload.job.serves or (named and workload.job.owner in ("Deployment", "StatefulSet"))
        ]

    def training(self, queue: QuotaNode) -> list[Workload]:
        serving = self.serving(queue)
        return [workload for workload in self.users[queue] if workload not in serving]

    def flavor(self, name: str) -> dict[str, Any] | None:
        obj = self.inventory.find(FLAVOR, name)
        return dict(obj.get("spec", default={})) if obj else None

    def is_stopped(self, obj: KubeObject) -> bool:
        return obj.get("spec", "stopPolicy") in ("Hold", "HoldAndDrain")

    def is_active(self, queue: QuotaNode) -> bool:
        complete = all(self.flavor(fr.flavor) is not None for fr in queue.rows)
        return complete and not queue.in_cycle and not self.is_stopped(queue.spec.obj)

    def selects(self, selector: Mapping[str, Any] | None, namespace: str) -> bool | None:
        """None if it hangs on the labels of a namespace that could not be read."""
        if selector is None:
            return False
        obj = self.inventory.find(NAMESPACE, namespace)
        labels = ((obj and validate(obj.at("metadata", "labels"), LABELS)) or {}) | {NAME_LABEL: namespace}
        wanted = requirements_of(selector)
        settled = [one for one in wanted if obj or one["key"] == NAME_LABEL]
        return all(meets(labels, one) for one in settled) and (len(settled) == len(wanted) or None)

    def knows_cohort_of(self, queue: QuotaNode) -> bool:
        """A Cohort that could not be listed may own quota, or have a parent."""
        return not (queue.parent and kinds.COHORT in self.inventory.unread)

    def _jobs(self) -> Iterator[GenericJob]:
        inventory = self.inventory
        read = {obj: self._read(one, obj) for one in job_readers() for obj in inventory.of(one.kind)}
        # On a cluster, a Workload stands for whatever else waits.
        if inventory.from_files:
            missed = {obj: other_work.queue_labels(obj) for obj in inventory.others}
            for obj, jobs in read.items():
                if labels := other_work.missed_labels(obj, jobs):
                    missed[obj] = labels
            known = (one for one in inventory.of(WORKLOAD) if read[one] or one.condition("QuotaReserved"))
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
        label, namespace = job.label(QUEUE_LABEL), job.obj.namespace
        if job.is_template and job.obj.name in self.pairs:
            workload = self._workload(job, namespace)
            workload.queue = self.queues.get(self.pairs[job.obj.name])
            yield workload
        elif job.is_template and label and not namespace:
            named = [local for local in self.inventory.of(LOCAL_QUEUE) if local.name == label.value]
            yield from (self._workload(job, one.namespace, label, one) for one in named)
            yield from [] if named else [self._workload(job, namespace, label)]
        else:
            # A LocalQueue named `default` takes whatever in its namespace names none.
            name = label.value if label else "" if job.is_template else DEFAULT_QUEUE
            yield self._workload(job, namespace, label, self.inventory.find(LOCAL_QUEUE, name, namespace))

    def _workload(
        self, job: GenericJob, namespace: str, label: FieldRef | None = None, local: KubeObject | None = None
    ) -> Workload:
        workload = Workload(job, namespace, [], label, local, gaps=list(job.gaps))
        workload.queue = self.queues.get(local.get("spec", "clusterQueue")) if local else None
        workload.pod_sets = [self._with_resources(workload, pods) for pods in job.pod_sets]
        self._rank(workload)
        return workload

    def _with_resources(self, workload: Workload, pods: PodSet) -> PodSetResources:
        requests = workload.requests_of(pods, self.inventory).total()
        devices: Amounts = {}
        for counter in self._counters if pods.spec.get("resourceClaims") else ():
            try:
                for device_class, count in counter.count(pods, workload.namespace, self.inventory).items():
                    if not (name := self.settings.device_names.get(device_class)):
                        where = "deviceClassMappings in Kueue's Configuration"
                        raise LookupError(f"no {where} name {device_class}")
                    devices = summed([devices, {name: Decimal(count)}])
            except LookupError as gap:
                workload.gaps.append(f"Its device claims are not counted: {gap}.")
        charge = summed([self.settings.charge(requests), devices])
        return PodSetResources(**vars(pods), requests=summed([requests, devices]), charge=charge)

    def _rank(self, workload: Workload) -> None:
        named = [one for one in workload.job.pod_sets if one.spec.get("priorityClassName")]
        own = workload.job.obj.get("spec", "priority") if workload.job.obj.kind == WORKLOAD else None
        if own is not None:
            workload.priority = own
        elif label := workload.job.label(PRIORITY_LABEL):
            workload.priority_class = WORKLOAD_PRIORITY, label
            workload.priority = self.value_of(WORKLOAD_PRIORITY, label.value)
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
