"""A queue setup: its queues, and each shape with the queue and the priority that it would get."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from typing import Any

from harness.core.errors import UsageError
from harness.kube.inventory import workloads
from harness.kube.inventory.amounts import Amounts, summed
from harness.kube.inventory.fields import FLAG, INTEGER, LABELS, TEXT, vet
from harness.kube.inventory.items import (
    LIMIT_RANGE,
    NAMESPACE,
    NODE,
    PRIORITY_CLASS,
    RUNTIME_CLASS,
    Inventory,
    Item,
    ObjectKind,
    Spot,
)
from harness.kube.inventory.placement import meets, requirements_of
from harness.kube.inventory.requests import PodRequests
from harness.kube.inventory.shapes import DEVICE_COUNTERS, SHAPE_SOURCES, PodSet, Shape, ShapeSource
from harness.kube.operators.kueue.names import DEFAULT_QUEUE, PRIORITY_LABEL, QUEUE_LABEL
from harness.queues.findings import Finding, unchecked
from harness.queues.setup import kinds, other_work
from harness.queues.setup.kinds import FLAVOR, LOCAL_QUEUE, WORKLOAD_PRIORITY
from harness.queues.setup.quota import Holder, holders_of
from harness.queues.setup.scheduling import Scheduling

NAME_LABEL = "kubernetes.io/metadata.name"
_SYSTEM_PRIORITIES = {"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}


def shape_sources() -> list[ShapeSource]:
    return [*workloads.SOURCES, *(source for sources in SHAPE_SOURCES.given() for source in sources)]


def kinds_read() -> list[ObjectKind]:
    own = (*kinds.QUEUE_KINDS, kinds.TOPOLOGY, NAMESPACE, NODE, LIMIT_RANGE, PRIORITY_CLASS, RUNTIME_CLASS)
    makers = (kind for source in shape_sources() for kind in (source.kind, *source.needs))
    claims = (kind for counter in DEVICE_COUNTERS.given() for kind in counter.needs)
    return list(dict.fromkeys((*own, *makers, *claims)))


def kinds_listed() -> list[ObjectKind]:
    """Those read from a cluster, where a queue's own status tells of its topology."""
    return [kind for kind in kinds_read() if kind != kinds.TOPOLOGY]


@dataclass(frozen=True)
class Ask:
    """A set of pods, with what each requests and what Kueue charges for each."""

    pods: PodSet
    requests: Amounts
    charge: Amounts


@dataclass(eq=False)
class Demand:
    """A shape on its way to a queue. `priority` is None if its class is missing or unread."""

    shape: Shape
    namespace: str
    asks: Sequence[Ask]
    queue_label: Spot | None = None
    local: Item | None = None
    queue: Holder | None = None
    priority: int | None = 0
    priority_class: tuple[ObjectKind, Spot] | None = None
    gaps: list[str] = field(default_factory=list)

    @property
    def title(self) -> str:
        return self.shape.title

    def not_judged(self) -> Iterator[Finding]:
        """Its gaps. Where they leave no request to hold against a quota, the work itself is not judged."""
        whole = not (self.shape.is_template or any(ask.requests for ask in self.asks))
        what = f"Whether {self.title} is admitted" if whole else f"Part of {self.title}"
        return (unchecked(what, gap, self.shape.item.at(), blocking=whole) for gap in self.gaps)

    def requests_of(self, pods: PodSet, inventory: Inventory) -> PodRequests:
        return PodRequests(pods, self.namespace, inventory, is_pod=self.shape.replicas is not None)


class QueueSetup:
    """`inference` names ClusterQueues that serve it, and `pairs` gives a template's name its ClusterQueue."""

    def __init__(
        self,
        inventory: Inventory,
        settings: Scheduling,
        inference: Collection[str] = (),
        pairs: Mapping[str, str] | None = None,
    ) -> None:
        self.inventory, self.settings = inventory, settings
        self.named_inference, self.pairs = inference, pairs or {}
        self.queues, self.cohorts = holders_of(inventory)
        self.local_queues: dict[str, list[Item]] = defaultdict(list)
        for local in inventory.of(LOCAL_QUEUE):
            self.local_queues[local.get("spec", "clusterQueue")].append(local)
        self._counters = DEVICE_COUNTERS.given()
        self.demands = [demand for shape in self._shapes() for demand in self._demands(shape)]
        self.users: dict[Holder | None, list[Demand]] = defaultdict(list)
        for demand in self.demands:
            self.users[demand.queue].append(demand)

    @cached_property
    def inference_queues(self) -> list[Holder]:
        serving = {demand.queue for demand in self.demands if demand.shape.serves}
        return [one for one in self.queues.values() if one in serving or one.name in self.named_inference]

    def serving(self, queue: Holder) -> list[Demand]:
        """In a queue that is named as inference, whatever runs for good counts as inference."""
        named = queue.name in self.named_inference
        return [
            demand
            for demand in self.users[queue]
            if demand.shape.serves or (named and demand.shape.owner in ("Deployment", "StatefulSet"))
        ]

    def training(self, queue: Holder) -> list[Demand]:
        serving = self.serving(queue)
        return [demand for demand in self.users[queue] if demand not in serving]

    def flavor(self, name: str) -> dict[str, Any] | None:
        item = self.inventory.find(FLAVOR, name)
        return item and dict(item.get("spec", default={}))  # type: ignore[return-value]

    def is_stopped(self, item: Item) -> bool:
        return item.get("spec", "stopPolicy") in ("Hold", "HoldAndDrain")

    def is_active(self, queue: Holder) -> bool:
        complete = all(self.flavor(pool.flavor) is not None for pool in queue.rows)
        return complete and not queue.in_cycle and not self.is_stopped(queue.spec.item)

    def selects(self, selector: Mapping[str, Any] | None, namespace: str) -> bool | None:
        """None if it hangs on the labels of a namespace that could not be read."""
        if selector is None:
            return False
        item = self.inventory.find(NAMESPACE, namespace)
        labels = ((item and vet(item.at("metadata", "labels"), LABELS)) or {}) | {NAME_LABEL: namespace}
        wanted = requirements_of(selector)
        settled = [one for one in wanted if item or one["key"] == NAME_LABEL]
        return all(meets(labels, one) for one in settled) and (len(settled) == len(wanted) or None)

    def knows_cohort_of(self, queue: Holder) -> bool:
        """A Cohort that could not be listed may own quota, or have a parent."""
        return not (queue.parent and kinds.COHORT in self.inventory.unread)

    def _shapes(self) -> Iterator[Shape]:
        inventory = self.inventory
        read = {
            item: self._read(source, item) for source in shape_sources() for item in inventory.of(source.kind)
        }
        # On a cluster, a Workload stands for whatever else waits.
        if inventory.from_files:
            missed = {item: other_work.queue_labels(item) for item in inventory.others} | {
                item: labels
                for item, shapes in read.items()
                if (labels := other_work.missed_labels(item, shapes))
            }
            workloads = (
                one for one in inventory.of(kinds.WORKLOAD) if read[one] or one.condition("QuotaReserved")
            )
            for item in other_work.unaccounted(missed, inventory, workloads):
                read[item] = list(other_work.shapes_of(item, missed[item]))
        return (shape for shapes in read.values() for shape in shapes)

    def _read(self, source: ShapeSource, item: Item) -> list[Shape]:
        try:
            return list(source.read(item, self.inventory))
        except UsageError:
            # Nothing matters in what no queue will see.
            if (
                not source.only_labelled
                or other_work.queue_labels(item)
                or other_work.has_default_queue(item, self.inventory)
            ):
                raise
            return []

    def _demands(self, shape: Shape) -> Iterator[Demand]:
        label, namespace = shape.label(QUEUE_LABEL), shape.item.namespace
        if shape.is_template and shape.item.name in self.pairs:
            demand = self.demand(shape, namespace)
            demand.queue = self.queues.get(self.pairs[shape.item.name])
            yield demand
        elif shape.is_template and label and not namespace:
            named = [local for local in self.inventory.of(LOCAL_QUEUE) if local.name == label.value]
            yield from (self.demand(shape, one.namespace, label, one) for one in named)
            yield from [] if named else [self.demand(shape, namespace, label)]
        else:
            # A LocalQueue named `default` takes whatever in its namespace names none.
            name = label.value if label else "" if shape.is_template else DEFAULT_QUEUE
            yield self.demand(shape, namespace, label, self.inventory.find(LOCAL_QUEUE, name, namespace))

    def demand(
        self, shape: Shape, namespace: str, label: Spot | None = None, local: Item | None = None
    ) -> Demand:
        demand = Demand(shape, namespace, [], label, local, gaps=list(shape.gaps))
        demand.queue = self.queues.get(local.get("spec", "clusterQueue")) if local else None
        demand.asks = [self._ask(demand, pods) for pods in shape.pod_sets]
        self._rank(demand)
        return demand

    def _ask(self, demand: Demand, pods: PodSet) -> Ask:
        requests = demand.requests_of(pods, self.inventory).total()
        devices: Amounts = {}
        for counter in self._counters if pods.spec.get("resourceClaims") else ():
            try:
                for device_class, count in counter.count(pods, demand.namespace, self.inventory).items():
                    if device_class not in self.settings.device_names:
                        raise LookupError(
                            f"no deviceClassMappings in Kueue's Configuration name {device_class}"
                        )
                    devices = summed([devices, {self.settings.device_names[device_class]: Decimal(count)}])
            except LookupError as gap:
                demand.gaps.append(f"Its device claims are not counted: {gap}.")
        return Ask(pods, summed([requests, devices]), summed([self.settings.charge(requests), devices]))

    def _rank(self, demand: Demand) -> None:
        named = [one for one in demand.shape.pod_sets if one.spec.get("priorityClassName")]
        own = demand.shape.item.get("spec", "priority") if demand.shape.item.kind == kinds.WORKLOAD else None
        if own is not None:
            demand.priority = own
        elif label := demand.shape.label(PRIORITY_LABEL):
            demand.priority_class = WORKLOAD_PRIORITY, label
            demand.priority = self.value_of(WORKLOAD_PRIORITY, label.value)
        elif named:
            demand.priority_class = PRIORITY_CLASS, named[0].spot.at("priorityClassName")
            demand.priority = self.value_of(PRIORITY_CLASS, named[0].spec["priorityClassName"])
        else:
            demand.priority = self._default_priority

    @cached_property
    def _default_priority(self) -> int | None:
        if PRIORITY_CLASS in self.inventory.unread:
            return None
        classes = (
            vet(one.at(), {"value!": INTEGER, "globalDefault": FLAG})
            for one in self.inventory.of(PRIORITY_CLASS)
        )
        return int(min((one["value"] for one in classes if one.get("globalDefault")), default=0))

    def value_of(self, kind: ObjectKind, name: str) -> int | None:
        if item := self.inventory.find(kind, name):
            return int(vet(item.at(), {"value!": INTEGER, "metadata": {"name": TEXT}})["value"])
        return _SYSTEM_PRIORITIES.get(name) if kind == PRIORITY_CLASS else None
