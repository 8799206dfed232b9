"""How much of some work a queue's quota holds."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal

from harness.kube.inventory.amounts import ZERO, summed
from harness.queues.model.assignment import assign
from harness.queues.model.charges import PodSetResources
from harness.queues.model.flavors import Misfit, clash, needs_of
from harness.queues.model.quota import FlavorResource, QuotaNode
from harness.queues.model.setup import QueueSetup, Workload


def misfits(setup: QueueSetup, queue: QuotaNode, pod_sets: Sequence[PodSetResources]) -> Sequence[Misfit]:
    """Nothing if the flavors and the quota of an idle cohort take one Workload of these pods, topology aside."""
    return assign(setup, queue, pod_sets, with_topology=False).misfits


def _rooms(
    setup: QueueSetup,
    queue: QuotaNode,
    pod_sets: Sequence[PodSetResources],
    quota: Callable[[FlavorResource], Decimal],
) -> Iterator[dict[str, int]]:
    """For each resource group that the sets need, how many times the quota of each flavor holds them."""
    each = summed(needs_of(setup, queue, pods, pods.count) for pods in pod_sets)
    for group in queue.groups:
        if names := [name for name in group.resources if each.get(name)]:
            usable = (
                one for one in group.flavors if not any(clash(setup, queue, pods, one) for pods in pod_sets)
            )
            yield {
                one: min(int(quota(FlavorResource(one, name)) / each[name]) for name in names)
                for one in usable
            }


def room_for(setup: QueueSetup, queue: QuotaNode, pod_sets: Sequence[PodSetResources]) -> float:
    """The most Workloads of these pods that an idle cohort admits at once."""
    rooms = (one for pods in pod_sets for one in _rooms(setup, queue, [pods], queue.most))
    most = min((sum(one.values()) for one in rooms), default=math.inf)
    # Sets that have one flavor between them share its quota.
    if all(len(group.flavors) == 1 for group in queue.groups):
        most = min([most, *(sum(one.values()) for one in _rooms(setup, queue, pod_sets, queue.most))])
    return most


@dataclass(frozen=True)
class Batch:
    """`count` of a service's `pods`, and the flavors whose nominal quota holds them; None if none does."""

    workload: Workload
    pods: PodSetResources
    count: int
    flavors: tuple[str, ...] | None


def peak_of(setup: QueueSetup, queue: QuotaNode) -> list[Batch]:
    """The queue's inference at its peak, rollouts included, laid over the queue's own quota."""
    free = dict(queue.nominal)

    def choices(pair: tuple[Workload, PodSetResources]) -> int:
        return sum(not clash(setup, queue, pair[1], flavor) for flavor in queue.flavors)

    batches = []
    sets = ((workload, pods) for workload in setup.serving(queue) for pods in workload.pod_sets if pods.count)
    for workload, pods in sorted(sets, key=choices):
        left, each = (
            (workload.job.replicas or 0) + workload.job.surge,
            needs_of(setup, queue, pods, pods.count),
        )
        while left:
            groups = list(_rooms(setup, queue, [pods], lambda fr: free.get(fr, ZERO)))
            if not all(any(rooms.values()) for rooms in groups):
                batches.append(Batch(workload, pods, left * pods.count, None))
                break
            chosen = tuple(next(flavor for flavor in rooms if rooms[flavor]) for rooms in groups)
            count = min([left, *(rooms[flavor] for rooms, flavor in zip(groups, chosen, strict=True))])
            for fr in (fr for fr in free if fr.flavor in chosen):
                free[fr] -= each.get(fr.resource, ZERO) * count
            batches.append(Batch(workload, pods, count * pods.count, chosen))
            left -= count
    return batches
