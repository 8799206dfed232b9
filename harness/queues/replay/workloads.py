"""Workloads with no job and no pods, in the queues of a copy. They hold quota there, and nothing else."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from decimal import Decimal

from harness.kube.inventory.amounts import spelled
from harness.kube.inventory.placement import REQUIRED_AFFINITY
from harness.kube.objects import Object, name_of
from harness.queues.replay.copy import FLAVOR_LABEL, QueueCopy
from harness.queues.replay.decisions import Ticket
from harness.queues.replay.stage import ReplayStage
from harness.queues.setup.kinds import WORKLOAD
from harness.queues.setup.model import Ask
from harness.queues.setup.quota import Holder, Pool

_ANY_TAINT = {"tolerations": [{"operator": "Exists"}]}


class OutOfWorkloads(Exception):
    """The cap on their number is reached."""


def pod_set(
    requests: Mapping[str, Decimal], count: int = 1, placement: Mapping[str, object] = _ANY_TAINT
) -> Object:
    container = {
        "name": "main",
        "resources": {"requests": {name: spelled(amount) for name, amount in requests.items()}},
    }
    return {"count": count, "template": {"spec": {"containers": [container], **placement}}}


def pod_set_of(ask: Ask) -> Object:
    placement = {
        key: ask.pods.spec[key] for key in ("nodeSelector", "affinity", "tolerations") if key in ask.pods.spec
    }
    return pod_set(ask.requests, ask.pods.count, placement)


class BareWorkloads:
    def __init__(self, stage: ReplayStage, copy: QueueCopy, most: int) -> None:
        self.made, self.most = 0, most
        self._stage, self._copy = stage, copy
        self._tickets: dict[str, Ticket] = defaultdict(Ticket)
        self._present: dict[Ticket, str] = {}
        path = stage.routes.path("Workload", stage.namespace)
        stage.observer.watch("Workload", path, {"labelSelector": stage.selector}, on_change=self._note)

    def reserve(self, count: int) -> None:
        if self.made + count > self.most:
            raise OutOfWorkloads

    def submit(self, queue: Holder, pod_sets: Sequence[Object], priority: int) -> Ticket:
        self.reserve(1)
        self.made += 1
        name = f"{self._stage.prefix}w{self.made}"
        named = [one | {"name": f"set{index}"} for index, one in enumerate(pod_sets)]
        ticket = self._tickets[name]
        self._stage.create(
            WORKLOAD, name, {"queueName": self._copy.names[queue], "priority": priority, "podSets": named}
        )
        self._present[ticket] = name
        return ticket

    def withdraw(self, *tickets: Ticket) -> None:
        """An evicted one keeps its quota until this, since no job's controller lets it go."""
        stage = self._stage
        for name in [self._present.pop(ticket) for ticket in tickets if ticket in self._present]:
            stage.client.send("DELETE", stage.routes.path("Workload", stage.namespace, name))

    def withdraw_all(self) -> None:
        self.withdraw(*self._present)

    def holds(self, ticket: Ticket) -> bool:
        return ticket in self._present

    def on_flavors(self, queue: Holder, flavors: Collection[str]) -> Object:
        """The placement that keeps a pod from the other flavors of the same resources."""
        groups = [group.flavors for group in queue.groups if set(group.flavors) & set(flavors)]
        others = [self._copy.flavors[name] for group in groups for name in group if name not in flavors]
        term = {"matchExpressions": [{"key": FLAVOR_LABEL, "operator": "NotIn", "values": others}]}
        affinity = {"nodeAffinity": {REQUIRED_AFFINITY[-1]: {"nodeSelectorTerms": [term]}}}
        return _ANY_TAINT | ({"affinity": affinity} if others else {})

    def by_flavor(self, queue: Holder, amounts: Iterable[tuple[Pool, Decimal]]) -> dict[str, Object]:
        """One pod for each flavor, which asks for these amounts of it."""
        requests: dict[str, dict[str, Decimal]] = defaultdict(dict)
        for pool, amount in amounts:
            if amount > 0:
                requests[pool.flavor][pool.resource] = amount
        return {
            flavor: pod_set(asked, 1, self.on_flavors(queue, [flavor])) for flavor, asked in requests.items()
        }

    def _note(self, _: Object | None, new: Object | None) -> None:
        if new:
            self._tickets[name_of(new)].update(new)
