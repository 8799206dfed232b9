"""Whether a queue can ever admit some pods, worked out as Kueue assigns flavors, and if not, what to change."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal

from harness.core.support.documents import closest
from harness.kube.inventory.amounts import ZERO, Amounts, spelled
from harness.kube.inventory.objects import FieldRef
from harness.kube.inventory.placement import may_run_on, untolerated
from harness.queues.findings import listed
from harness.queues.model.quota import FlavorResource, QuotaNode, ResourceGroup
from harness.queues.model.setup import PodSetResources, QueueSetup, Workload


@dataclass(frozen=True)
class Misfit:
    """`problem` goes on from the name of whatever asks."""

    ref: FieldRef
    problem: str
    fix: str
    words: str
    uncovered: str = ""
    clash: bool = False


def needs_of(setup: QueueSetup, queue: QuotaNode, pods: PodSetResources, count: int) -> Amounts:
    needs = {name: amount * count for name, amount in pods.charge.items()}
    needs |= {"pods": Decimal(count)} if "pods" in queue.resources else {}
    ignored = setup.settings.ignores_uncovered
    return {
        name: amount for name, amount in needs.items() if name in queue.resources or (amount and not ignored)
    }


def clash(setup: QueueSetup, pods: PodSetResources, name: str) -> Misfit | None:
    """Why the pods cannot have a flavor, whatever its quota."""
    flavor = setup.flavor(name) or {}
    tolerations = [*pods.spec.get("tolerations", []), *(flavor.get("tolerations") or [])]
    if taint := untolerated(flavor.get("nodeTaints") or [], tolerations):
        problem = f"does not tolerate the taint {taint['key']} of flavor {name}"
        fix = "Add the toleration to its pods, or to the flavor's tolerations."
        words = f"untolerated taint ... in flavor {name}"
        return Misfit(pods.ref.at("tolerations"), problem, fix, words, clash=True)
    labels = flavor.get("nodeLabels") or {}
    if not may_run_on(pods.spec, labels):
        selector_holds = may_run_on({"nodeSelector": pods.spec.get("nodeSelector")}, labels)
        key = "affinity" if selector_holds else "nodeSelector"
        problem = f"asks for other nodes than those of flavor {name} ({listed(f'{k}={v}' for k, v in labels.items())})"
        fix = f"Change its {key}, or give the queue a flavor for those nodes."
        words = f"flavor {name} doesn't match node affinity"
        return Misfit(pods.ref.at(key), problem, fix, words, clash=True)
    return None


def misfits(setup: QueueSetup, queue: QuotaNode, pod_sets: Sequence[PodSetResources]) -> list[Misfit]:
    """Nothing if an idle cohort admits one Workload of these pods."""
    used: dict[FlavorResource, Decimal] = defaultdict(Decimal)
    for pods in pod_sets:
        needs = needs_of(setup, queue, pods, pods.count)
        found = [_uncovered(queue, name, needs[name]) for name in needs if name not in queue.resources]
        for group in queue.groups:
            if wanted := {name: needs[name] for name in group.resources if name in needs}:
                found += _assign(setup, queue, group, pods, wanted, used)
        if found:
            return found
    return []


def _rooms(
    setup: QueueSetup, queue: QuotaNode, pods: PodSetResources, quota: Callable[[FlavorResource], Decimal]
) -> Iterator[dict[str, int]]:
    """For each resource group that the pods need, how many of them the quota of each flavor holds."""
    each = needs_of(setup, queue, pods, 1)
    for group in queue.groups:
        if names := [name for name in group.resources if each.get(name)]:
            usable = (flavor for flavor in group.flavors if not clash(setup, pods, flavor))
            yield {
                one: min(int(quota(FlavorResource(one, name)) / each[name]) for name in names)
                for one in usable
            }


def room_for(setup: QueueSetup, queue: QuotaNode, pods: PodSetResources) -> float:
    """How many such pods an idle cohort admits, each by itself."""
    return min((sum(rooms.values()) for rooms in _rooms(setup, queue, pods, queue.most)), default=math.inf)


def _uncovered(queue: QuotaNode, name: str, amount: Decimal) -> Misfit:
    fix = f"Add {name} to coveredResources and to each flavor, or to excludeResourcePrefixes in Kueue's Configuration."
    if meant := closest(name, queue.resources, 0.9):
        fix = f"The queue covers {meant}: is one of the two a typo?"
    problem = f"asks for {spelled(amount, name)} {name}, which {queue.name} does not cover"
    ref = queue.spec.at("resourceGroups", 0, "coveredResources")
    return Misfit(ref, problem, fix, f"resource {name} unavailable in ClusterQueue", uncovered=name)


def _assign(
    setup: QueueSetup,
    queue: QuotaNode,
    group: ResourceGroup,
    pods: PodSetResources,
    wanted: Amounts,
    used: dict[FlavorResource, Decimal],
) -> list[Misfit]:
    fitting, short, clashes = [], [], []
    for flavor in group.flavors:
        totals = {
            FlavorResource(flavor, name): used[FlavorResource(flavor, name)] + amount
            for name, amount in wanted.items()
        }
        if refusal := clash(setup, pods, flavor):
            clashes.append(refusal)
        elif over := {fr: total for fr, total in totals.items() if total > queue.most(fr)}:
            short.append(over)
        else:
            fitting.append(totals)
    if fitting:
        if queue.spec.at("flavorFungibility", "whenCanBorrow").value == "TryNextFlavor":
            fitting.sort(key=lambda totals: any(total > queue.owned(fr) for fr, total in totals.items()))
        used |= fitting[0]
        return []
    # Of several flavors, the one that comes closest is the one to mend.
    closest = max(
        short, key=lambda over: min(queue.most(fr) / total for fr, total in over.items()), default={}
    )
    return [_short(setup, queue, fr, total) for fr, total in closest.items()] or clashes


def _short(setup: QueueSetup, queue: QuotaNode, fr: FlavorResource, need: Decimal) -> Misfit:
    ref, cause, fix = shortfall(setup, queue, fr, need)
    amount, most = spelled(need, fr.resource), spelled(queue.most(fr), fr.resource)
    problem = f"asks for {amount} {fr.resource}, and {queue.name} can never have more than {most}: {cause}"
    words = f"insufficient quota for {fr.resource} in flavor {fr.flavor} ... > maximum capacity ({most})"
    return Misfit(ref, problem, fix, words)


def shortfall(
    setup: QueueSetup, queue: QuotaNode, fr: FlavorResource, need: Decimal
) -> tuple[FieldRef, str, str]:
    """The field that keeps a queue from `need`, what it does, and how to change it."""

    def some(amount: Decimal) -> str:
        return spelled(amount, fr.resource)

    own = queue.rows[fr].ref.at("nominalQuota") if fr in queue.rows else queue.spec.at("resourceGroups")
    for node in queue.upwards():
        row = node.rows.get(fr)
        if not (node.parent and row and row.borrowing_limit is not None):
            continue
        owned, limit = node.owned(fr), row.borrowing_limit
        if owned + limit + queue.kept(fr) * (node is not queue) < need:
            who = "it" if node is queue else f"cohort {node.name}"
            cause = f"{who} owns {some(owned)} and may borrow {some(limit)}"
            fix = f"Raise borrowingLimit to {some(need - owned)} or more."
            return row.ref.at("borrowingLimit"), cause, fix
    others = [one for one in queue.root.members if one is not queue and one.rows]
    keepers = [one for one in others if one.kept(fr) and one not in queue.upwards()]
    missing = need - queue.most(fr)
    if keepers and sum((one.kept(fr) for one in keepers), ZERO) >= missing:
        keeper = max(keepers, key=lambda one: one.kept(fr))
        limit = keeper.rows[fr].lending_limit or ZERO
        fix = f"Raise lendingLimit to {some(min(limit + missing, keeper.owned(fr)))} or more."
        return keeper.rows[fr].ref.at("lendingLimit"), f"{keeper.name} lends only {some(limit)}", fix
    if not any(one.owned(fr) for one in others):
        for found in _cut_off(setup, queue, fr):
            return found
        theirs = (key for one in others for key in one.rows if one.nominal[key] and key not in queue.rows)
        if flavors := [key.flavor for key in theirs if key.resource == fr.resource]:
            cause = f"its cohort has {fr.resource} in flavor {listed(flavors)}, and it lists {fr.flavor}"
            fix = f"List {flavors[0]} here: quota is lent only within a flavor."
            return FieldRef(own.obj, own.key[:-3]).at("name"), cause, fix
    shared = " and its cohort lends no more" if queue.parent else " and is in no cohort"
    fix = f"Raise nominalQuota to {some(queue.owned(fr) + missing)} or more, or ask for less."
    return own, f"it owns {some(queue.owned(fr))}{shared}", fix


def _cut_off(setup: QueueSetup, queue: QuotaNode, fr: FlavorResource) -> Iterator[tuple[FieldRef, str, str]]:
    """The likely typo, if the quota that the queue lacks is in another cohort."""
    apart = (one for one in setup.cohorts.values() if one.root is not queue.root)
    rich = {one.name: one for one in apart if one.root.owned(fr)}
    for node in queue.upwards():
        if node.parent and (meant := closest(node.parent.name, rich)):
            # The misspelt name is the one that no Cohort declares, and that fewer use.
            mine, other = node.parent, rich[meant]
            theirs = not other.obj and (bool(mine.obj) or len(other.children) < len(mine.children))
            members = listed(one.name for one in other.children) or "the quota"
            cause = f"it is in cohort {mine.name}, and {members} in {meant}"
            if theirs:
                yield other.children[0].parent_field, cause, f"Did you mean {mine.name}?"
            yield node.parent_field, cause, f"Did you mean {meant}?"
    if rich and not queue.owned(fr):
        cause = "it owns none and is in no cohort"
        if queue.parent:
            cause = f"nobody in cohort {queue.parent.name} has any to lend"
        yield queue.parent_field, cause, f"Join cohort {listed(rich)}, or give the queue a nominalQuota."


@dataclass(frozen=True)
class Batch:
    """Some of a service's pods, and the flavors whose nominal quota holds them; None if none does."""

    workload: Workload
    count: int
    flavors: tuple[str, ...] | None


def peak_of(setup: QueueSetup, queue: QuotaNode) -> list[Batch]:
    """The queue's inference at its peak, rollouts included, laid over the queue's own quota."""
    free = dict(queue.nominal)
    flavors = [flavor for group in queue.groups for flavor in group.flavors]

    def choices(workload: Workload) -> int:
        return sum(not clash(setup, workload.pod_sets[0], flavor) for flavor in flavors)

    batches = []
    for workload in sorted((one for one in setup.serving(queue) if one.pod_sets), key=choices):
        pods, left = workload.pod_sets[0], (workload.job.replicas or 0) + workload.job.surge
        each = needs_of(setup, queue, pods, 1)
        while left:
            groups = list(_rooms(setup, queue, pods, lambda fr: free.get(fr, ZERO)))
            if not all(any(rooms.values()) for rooms in groups):
                batches.append(Batch(workload, left, None))
                break
            chosen = tuple(next(flavor for flavor in rooms if rooms[flavor]) for rooms in groups)
            count = min([left, *(rooms[flavor] for rooms, flavor in zip(groups, chosen, strict=True))])
            for fr in (fr for fr in free if fr.flavor in chosen):
                free[fr] -= each.get(fr.resource, ZERO) * count
            batches.append(Batch(workload, count, chosen))
            left -= count
    return batches
