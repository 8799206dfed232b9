"""Workloads with no job and no pods, in the queues of a copy. They hold quota there, and nothing else."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from decimal import Decimal
from functools import partial

from harness.kube.inventory.amounts import spelled
from harness.kube.inventory.placement import REQUIRED_AFFINITY
from harness.kube.objects import Object, name_of
from harness.queues.model.kinds import WORKLOAD
from harness.queues.model.quota import QuotaNode
from harness.queues.model.setup import PodSetResources
from harness.queues.replay.copy import FLAVOR_LABEL, QueueCopy
from harness.queues.replay.decisions import LiveWorkload, Trial
from harness.queues.replay.stage import ReplayStage

_ANY_TAINT = {"tolerations": [{"operator": "Exists"}]}


class OutOfWorkloads(Exception):
    """The cap on their number is reached."""


def pod_set(
    requests: Mapping[str, Decimal], count: int = 1, placement: Mapping[str, object] = _ANY_TAINT
) -> Object:
    resources = {"requests": {name: spelled(amount) for name, amount in requests.items()}}
    spec = {"containers": [{"name": "main", "resources": resources}], **placement}
    return {"count": count, "template": {"spec": spec}}


def placement_of(pods: PodSetResources) -> Object:
    return {key: pods.spec[key] for key in ("nodeSelector", "affinity", "tolerations") if key in pods.spec}


class BareWorkloads:
    def __init__(self, stage: ReplayStage, copy: QueueCopy, most: int) -> None:
        self.made, self.most = 0, most
        self._stage, self._copy = stage, copy
        self._submitted: dict[str, LiveWorkload] = defaultdict(LiveWorkload)
        self._present: dict[LiveWorkload, str] = {}
        path = stage.routes.path("Workload", stage.namespace)
        stage.observer.watch("Workload", path, {"labelSelector": stage.selector}, on_change=self._note)

    def reserve(self, count: int) -> None:
        if self.made + count > self.most:
            raise OutOfWorkloads

    def submit(self, queue: QuotaNode, pod_sets: Sequence[Object], priority: int) -> LiveWorkload:
        self.reserve(1)
        self.made += 1
        name = f"{self._stage.prefix}w{self.made}"
        named = [one | {"name": f"set{index}"} for index, one in enumerate(pod_sets)]
        live = self._submitted[name]
        spec = {"queueName": self._copy.names[queue], "priority": priority, "podSets": named}
        self._stage.create(WORKLOAD, name, spec)
        self._present[live] = name
        return live

    def trial(self, queue: QuotaNode, pod_sets: Sequence[Object], *, doomed: bool) -> Trial:
        return Trial(partial(self.submit, queue, pod_sets, 0), self.withdraw, doomed)

    def withdraw(self, *submitted: LiveWorkload) -> None:
        """An evicted one keeps its quota until this, since no job's controller lets it go."""
        stage = self._stage
        for name in [self._present.pop(live) for live in submitted if live in self._present]:
            stage.client.send("DELETE", stage.routes.path("Workload", stage.namespace, name))

    def withdraw_all(self) -> None:
        self.withdraw(*self._present)

    def holds(self, live: LiveWorkload) -> bool:
        return live in self._present

    def on_flavors(self, queue: QuotaNode, flavors: Collection[str]) -> Object:
        """The placement that keeps a pod from the other flavors of the same resources."""
        groups = [group.flavors for group in queue.groups if set(group.flavors) & set(flavors)]
        others = [self._copy.flavors[name] for group in groups for name in group if name not in flavors]
        term = {"matchExpressions": [{"key": FLAVOR_LABEL, "operator": "NotIn", "values": others}]}
        affinity = {"nodeAffinity": {REQUIRED_AFFINITY[-1]: {"nodeSelectorTerms": [term]}}}
        return _ANY_TAINT | ({"affinity": affinity} if others else {})

    def _note(self, _: Object | None, new: Object | None) -> None:
        if new:
            self._submitted[name_of(new)].update(new)
