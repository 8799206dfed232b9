"""Which flavors an idle cohort gives a Workload, worked out as Kueue assigns them, or why it gives none."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import islice

from harness.kube.inventory.amounts import ZERO, Amounts, spelled, summed
from harness.kube.operators.kueue.names import MULTIKUEUE, PROVISIONING
from harness.queues.model import kinds, topology
from harness.queues.model.charges import PodSetResources
from harness.queues.model.domains import Doubt, room_in
from harness.queues.model.flavors import Misfit, clash, needs_of
from harness.queues.model.names import is_typo
from harness.queues.model.quota import FlavorResource, QuotaNode, ResourceGroup
from harness.queues.model.setup import QueueSetup, Workload
from harness.queues.model.shortfall import over_quota
from harness.queues.rule_ids import RuleId

Usage = Mapping[FlavorResource, Decimal]
Given = tuple[PodSetResources, tuple[str, ...]]
_MOST_TRIES, _MOST_STEPS = 200, 300
_OTHER_FLAVORS = Doubt("It fits only if Kueue passes over a flavor that would do for some of its pods.", True)


@dataclass(frozen=True)
class Assignment:
    """`given` has each set at the count that is admitted, with its flavors."""

    given: Sequence[Given] = ()
    misfits: Sequence[Misfit] = ()
    doubt: Doubt | None = None


@dataclass(frozen=True)
class _Step:
    """One choice of a flavor: for some sets of pods, which are given by their places, in one resource group."""

    members: tuple[int, ...]
    group: ResourceGroup
    wanted: Amounts


def assignment_of(setup: QueueSetup, workload: Workload) -> Assignment:
    assert workload.queue
    return assign(setup, workload.queue, workload.pod_sets)


def assign(
    setup: QueueSetup, queue: QuotaNode, pod_sets: Sequence[PodSetResources], *, with_topology: bool = True
) -> Assignment:
    """Under partial admission, with the most pods that fit."""
    spare = sum(max(pods.full_count - pods.count, 0) for pods in pod_sets)

    def without(cut: int) -> Assignment:
        sets = [
            replace(pods, count=pods.full_count - (pods.full_count - pods.count) * cut // spare)
            if pods.full_count > pods.count
            else pods
            for pods in pod_sets
        ]
        return _Search(setup, queue, sets, with_topology).result()

    return without(bisect_left(range(spare), True, key=lambda cut: not without(cut).misfits))


def buys_nodes(setup: QueueSetup, queue: QuotaNode, flavor: str) -> bool:
    """Whether an admission check finds a flavor's nodes, by provisioning them or in another cluster."""
    for ref in kinds.admission_checks(queue.spec.obj) if queue.is_queue else ():
        check = setup.inventory.find(kinds.ADMISSION_CHECK, ref.value)
        only = ref.obj.get(*ref.key[:-1], "onFlavors")
        finds = not check or check.get("spec", "controllerName") in (PROVISIONING, MULTIKUEUE)
        if finds and (not only or flavor in only):
            return True
    return False


class _Search:
    def __init__(
        self, setup: QueueSetup, queue: QuotaNode, pod_sets: Sequence[PodSetResources], with_topology: bool
    ) -> None:
        self._setup, self._queue, self._sets, self._with_topology = setup, queue, pod_sets, with_topology
        self._needs = [needs_of(setup, queue, pods, pods.count) for pods in pod_sets]
        grouped: dict[object, list[int]] = defaultdict(list)
        for index, pods in enumerate(pod_sets):
            request = topology.request_of(setup, pods) if with_topology else None
            grouped[(request and request.group) or index].append(index)
        self._groups = [tuple(members) for members in grouped.values()]
        self._steps = []
        for members in self._groups:
            needs = summed(self._needs[index] for index in members)
            for group in queue.groups:
                if wanted := {name: needs[name] for name in group.resources if name in needs}:
                    self._steps.append(_Step(members, group, wanted))

    def result(self) -> Assignment:
        total = summed(self._needs)
        if uncovered := [name for name in total if name not in self._queue.resources]:
            return Assignment(misfits=[self._uncovered(name, total[name]) for name in uncovered])
        if len(self._steps) > _MOST_STEPS:
            return Assignment(doubt=Doubt("It has more sets of pods than are looked at."))
        tries = self._tries(0, {}, ())
        first = next(tries)
        if not first.misfits or self._is_hopeless(total):
            return first
        # After a refusal, Kueue goes on from the next flavor.
        others = list(islice(tries, _MOST_TRIES))
        better = next((one for one in others if not one.misfits), None)
        if better and len(self._steps) == 1:
            return better
        return Assignment(doubt=_OTHER_FLAVORS) if better or len(others) == _MOST_TRIES else first

    def _is_hopeless(self, total: Amounts) -> bool:
        queue = self._queue
        most = summed({fr.resource: queue.most(fr)} for fr in queue.rows)
        too_much = any(amount > most.get(name, ZERO) for name, amount in total.items())
        return too_much or not all(self._fitting(step, {}) for step in self._steps)

    def _tries(self, index: int, used: Usage, chosen: tuple[str, ...]) -> Iterator[Assignment]:
        """In Kueue's order of preference."""
        if index == len(self._steps):
            yield self._placed(chosen)
        elif fitting := self._fitting(self._steps[index], used):
            for flavor, totals in fitting.items():
                yield from self._tries(index + 1, {**used, **totals}, (*chosen, flavor))
        else:
            yield Assignment(misfits=self._why_none(index, used))

    def _clash(self, step: _Step, flavor: str) -> Misfit | None:
        setup, queue = self._setup, self._queue
        for pods in (self._sets[index] for index in step.members):
            found = topology.mismatch(setup, queue, step.group, pods, flavor) if self._with_topology else None
            if found := clash(setup, queue, pods, flavor) or found:
                return found
        return None

    def _totals(self, wanted: Amounts, flavor: str, used: Usage) -> Usage:
        keys = (FlavorResource(flavor, name) for name in wanted)
        return {fr: used.get(fr, ZERO) + wanted[fr.resource] for fr in keys}

    def _over(self, totals: Usage) -> Usage:
        return {fr: total for fr, total in totals.items() if total > self._queue.most(fr)}

    def _fitting(self, step: _Step, used: Usage) -> dict[str, Usage]:
        queue = self._queue
        every = {name: self._totals(step.wanted, name, used) for name in step.group.flavors}
        fitting = [name for name in every if not (self._over(every[name]) or self._clash(step, name))]

        def borrows_from(name: str) -> int:
            """How far up the tree it must go."""
            return sum(
                any(total > node.owned(fr) for fr, total in every[name].items()) for node in queue.upwards()
            )

        if queue.spec.at("flavorFungibility", "whenCanBorrow").value == "TryNextFlavor":
            fitting.sort(key=borrows_from)
        return {name: every[name] for name in fitting}

    def _why_none(self, index: int, used: Usage) -> list[Misfit]:
        """Of several flavors, the one that comes closest is the one to mend."""
        step, queue = self._steps[index], self._queue
        clashes = {name: self._clash(step, name) for name in step.group.flavors}

        def over(name: str) -> Usage:
            """With the sets that are still to come, so that one change makes room for them all."""
            rest = (
                one for one in self._steps[index:] if one.group is step.group and not self._clash(one, name)
            )
            return self._over(self._totals(summed(one.wanted for one in rest) or step.wanted, name, used))

        def nearness(name: str) -> tuple[Decimal, int]:
            """A flavor that the pods select against is the last to be what was meant."""
            share = min((queue.most(fr) / total for fr, total in over(name).items()), default=Decimal(1))
            if (found := clashes[name]) is None:
                return (share if share else Decimal("-0.5")), 1
            unasked = found.rule == RuleId.TOPOLOGY_MISMATCH and not (found.pods and found.pods.annotations)
            if unasked and share == 1:
                return share, 0
            return share / 4 - (Decimal("0.5") if found.ref.key[-1] == "tolerations" else 1), 0

        if not clashes:
            return [self._uncovered(name, amount) for name, amount in step.wanted.items()]
        best = max(clashes, key=nearness)
        if found := clashes[best]:
            return [found]
        return [over_quota(self._setup, queue, fr, total) for fr, total in over(best).items()]

    def _uncovered(self, name: str, amount: Decimal) -> Misfit:
        queue, some = self._queue, spelled(amount, name)
        ref = queue.spec.at("resourceGroups", 0, "coveredResources")
        fix = (
            f"Add {name} here, and to each flavor with a nominalQuota of {some} or more. Or add it to "
            "excludeResourcePrefixes in Kueue's Configuration."
        )
        if meant := next((one for one in queue.resources if is_typo(name, one)), None):
            asker = next(pods for pods, needs in zip(self._sets, self._needs, strict=True) if name in needs)
            ref, fix = asker.field_of(name), f"Write {meant}, unless the queue is the one that misspells it."
        problem = f"asks for {some} {name}, which {queue.name} does not cover"
        words = f"resource {name} unavailable in ClusterQueue"
        return Misfit(RuleId.UNCOVERED_RESOURCE, ref, problem, fix, words, uncovered=name, size=amount)

    def _placed(self, chosen: Sequence[str]) -> Assignment:
        def flavors_of(index: int) -> tuple[str, ...]:
            steps = (pair for pair in zip(self._steps, chosen, strict=True) if index in pair[0].members)
            return tuple(
                name for step, name in steps if not self._needs[index].keys().isdisjoint(step.wanted)
            )

        given = [(pods, flavors_of(index)) for index, pods in enumerate(self._sets)]
        found = self._in_domains(given) if self._with_topology else None
        return Assignment(misfits=[found]) if isinstance(found, Misfit) else Assignment(given, doubt=found)

    def _in_domains(self, given: Sequence[Given]) -> Misfit | Doubt | None:
        setup, queue = self._setup, self._queue
        by_flavor: dict[str, list[list[PodSetResources]]] = defaultdict(list)
        for members in ([given[index] for index in group] for group in self._groups):
            shared = tuple(dict.fromkeys(name for _, flavors in members for name in flavors))
            aware = [one for one in members if one[0].count and topology.applies(setup, queue, one[0])]
            for pods, own in aware:
                flavor = topology.flavor_of(
                    setup, pods, own or (shared if setup.release.kueue >= (0, 19, 1) else ())
                )
                if isinstance(flavor, Misfit):
                    return flavor
                if pods is aware[-1][0] and not buys_nodes(setup, queue, flavor):
                    by_flavor[flavor].append([pods for pods, _ in aware])
        found = [room_in(setup, flavor, groups) for flavor, groups in by_flavor.items()]
        return next((one for one in found if isinstance(one, Misfit)), next(filter(None, found), None))
