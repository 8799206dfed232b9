"""Whether a queue can ever admit some pods, worked out as Kueue assigns flavors, and if not, what to change."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

from harness.core.support.documents import closest
from harness.kube.inventory.amounts import ZERO, Amounts, spelled
from harness.kube.inventory.items import Spot
from harness.kube.inventory.placement import may_run_on, untolerated
from harness.queues.findings import listed
from harness.queues.setup.model import Ask, Demand, QueueSetup
from harness.queues.setup.quota import Holder, Pool, ResourceGroup


@dataclass(frozen=True)
class Misfit:
    """`problem` goes on from the name of whatever asks."""

    spot: Spot
    problem: str
    fix: str
    words: str
    uncovered: str = ""
    clash: bool = False


def needs_of(setup: QueueSetup, queue: Holder, ask: Ask, count: int) -> Amounts:
    needs = {name: amount * count for name, amount in ask.charge.items()}
    needs |= {"pods": Decimal(count)} if "pods" in queue.resources else {}
    ignored = setup.settings.ignores_uncovered
    return {
        name: amount for name, amount in needs.items() if name in queue.resources or (amount and not ignored)
    }


def clash(setup: QueueSetup, ask: Ask, name: str) -> Misfit | None:
    """Why the pods cannot have a flavor, whatever its quota."""
    flavor, pods = setup.flavor(name) or {}, ask.pods
    tolerations = [*pods.spec.get("tolerations", []), *(flavor.get("tolerations") or [])]
    if taint := untolerated(flavor.get("nodeTaints") or [], tolerations):
        problem = f"does not tolerate the taint {taint['key']} of flavor {name}"
        fix = "Add the toleration to its pods, or to the flavor's tolerations."
        return Misfit(
            pods.spot.at("tolerations"), problem, fix, f"untolerated taint ... in flavor {name}", clash=True
        )
    labels = flavor.get("nodeLabels") or {}
    if not may_run_on(pods.spec, labels):
        key = (
            "affinity"
            if may_run_on({"nodeSelector": pods.spec.get("nodeSelector")}, labels)
            else "nodeSelector"
        )
        problem = f"asks for other nodes than those of flavor {name} ({listed(f'{k}={v}' for k, v in labels.items())})"
        fix = f"Change its {key}, or give the queue a flavor for those nodes."
        return Misfit(
            pods.spot.at(key), problem, fix, f"flavor {name} doesn't match node affinity", clash=True
        )
    return None


def misfits(setup: QueueSetup, queue: Holder, asks: Sequence[Ask]) -> list[Misfit]:
    """Nothing if an idle cohort admits one Workload of these pods."""
    used: dict[Pool, Decimal] = defaultdict(Decimal)
    for ask in asks:
        needs = needs_of(setup, queue, ask, ask.pods.count)
        found = [_uncovered(queue, name, needs[name]) for name in needs if name not in queue.resources]
        for group in queue.groups:
            if wanted := {name: needs[name] for name in group.resources if name in needs}:
                found += _assign(setup, queue, group, ask, wanted, used)
        if found:
            return found
    return []


def room_for(setup: QueueSetup, queue: Holder, ask: Ask) -> float:
    """How many such pods an idle cohort admits, each by itself."""
    each = {name: amount for name, amount in needs_of(setup, queue, ask, 1).items() if amount}
    rooms = [
        sum(
            min(int(queue.most(Pool(flavor, name)) / each[name]) for name in group.resources if name in each)
            for flavor in group.flavors
            if not clash(setup, ask, flavor)
        )
        for group in queue.groups
        if each.keys() & set(group.resources)
    ]
    return min(rooms, default=math.inf)


def _uncovered(queue: Holder, name: str, amount: Decimal) -> Misfit:
    meant = closest(name, queue.resources, 0.9)
    fix = f"The queue covers {meant}: is one of the two a typo?" if meant else (
        f"Add {name} to coveredResources and to each flavor, or to excludeResourcePrefixes in Kueue's Configuration."
    )  # fmt: skip
    problem = f"asks for {spelled(amount, name)} {name}, which {queue.name} does not cover"
    spot = queue.spec.at("resourceGroups", 0, "coveredResources")
    return Misfit(spot, problem, fix, f"resource {name} unavailable in ClusterQueue", uncovered=name)


def _assign(
    setup: QueueSetup,
    queue: Holder,
    group: ResourceGroup,
    ask: Ask,
    wanted: Amounts,
    used: dict[Pool, Decimal],
) -> list[Misfit]:
    fitting, short, clashes = [], [], []
    for flavor in group.flavors:
        totals = {Pool(flavor, name): used[Pool(flavor, name)] + amount for name, amount in wanted.items()}
        if refusal := clash(setup, ask, flavor):
            clashes.append(refusal)
        elif over := {pool: total for pool, total in totals.items() if total > queue.most(pool)}:
            short.append(over)
        else:
            fitting.append(totals)
    if fitting:
        if queue.spec.at("flavorFungibility", "whenCanBorrow").value == "TryNextFlavor":
            fitting.sort(key=lambda totals: any(total > queue.owned(pool) for pool, total in totals.items()))
        used |= fitting[0]
        return []
    # Of several flavors, the one that comes closest is the one to mend.
    closest = max(
        short, key=lambda over: min(queue.most(pool) / total for pool, total in over.items()), default={}
    )
    return [_short(setup, queue, pool, total) for pool, total in closest.items()] or clashes


def _short(setup: QueueSetup, queue: Holder, pool: Pool, need: Decimal) -> Misfit:
    spot, cause, fix = shortfall(setup, queue, pool, need)
    amount, most = spelled(need, pool.resource), spelled(queue.most(pool), pool.resource)
    problem = f"asks for {amount} {pool.resource}, and {queue.name} can never have more than {most}: {cause}"
    words = f"insufficient quota for {pool.resource} in flavor {pool.flavor} ... > maximum capacity ({most})"
    return Misfit(spot, problem, fix, words)


def shortfall(setup: QueueSetup, queue: Holder, pool: Pool, need: Decimal) -> tuple[Spot, str, str]:
    """The field that keeps a queue from `need`, what it does, and how to change it."""

    def some(amount: Decimal) -> str:
        return spelled(amount, pool.resource)

    own = queue.rows[pool].spot.at("nominalQuota") if pool in queue.rows else queue.spec.at("resourceGroups")
    for holder in queue.upwards():
        limit = holder.rows[pool].borrowing_limit if pool in holder.rows else None
        if (
            holder.parent
            and limit is not None
            and holder.owned(pool) + limit + queue.kept(pool) * (holder is not queue) < need
        ):
            cause = (
                f"{'it' if holder is queue else f'cohort {holder.name}'} owns {some(holder.owned(pool))} "
                f"and may borrow {some(limit)}"
            )
            return (
                holder.rows[pool].spot.at("borrowingLimit"),
                cause,
                f"Raise borrowingLimit to {some(need - holder.owned(pool))} or more.",
            )
    others = [one for one in queue.root.members if one is not queue and one.rows]
    keepers = [one for one in others if one.kept(pool) and one not in queue.upwards()]
    missing = need - queue.most(pool)
    if keepers and sum((one.kept(pool) for one in keepers), ZERO) >= missing:
        keeper = max(keepers, key=lambda one: one.kept(pool))
        limit = keeper.rows[pool].lending_limit or ZERO
        enough = some(min(limit + missing, keeper.owned(pool)))
        return (
            keeper.rows[pool].spot.at("lendingLimit"),
            f"{keeper.name} lends only {some(limit)}",
            f"Raise lendingLimit to {enough} or more.",
        )
    if not any(one.owned(pool) for one in others):
        for found in _cut_off(setup, queue, pool):
            return found
        elsewhere = (
            theirs
            for one in others
            for theirs, row in one.rows.items()
            if row.nominal and theirs.resource == pool.resource
        )
        if flavors := [theirs.flavor for theirs in elsewhere if theirs not in queue.rows]:
            cause = f"its cohort has {pool.resource} in flavor {listed(flavors)}, and it lists {pool.flavor}"
            return (
                Spot(own.item, own.key[:-3]).at("name"),
                cause,
                f"List {flavors[0]} here: quota is lent only within a flavor.",
            )
    shared = " and its cohort lends no more" if queue.parent else " and is in no cohort"
    fix = f"Raise nominalQuota to {some(queue.owned(pool) + missing)} or more, or ask for less."
    return own, f"it owns {some(queue.owned(pool))}{shared}", fix


def _cut_off(setup: QueueSetup, queue: Holder, pool: Pool) -> Iterator[tuple[Spot, str, str]]:
    """The likely slip, if the quota that the queue lacks is in another cohort."""
    rich = {
        name: one
        for name, one in setup.cohorts.items()
        if one.root is not queue.root and one.root.owned(pool)
    }
    for holder in queue.upwards():
        if holder.parent and (meant := closest(holder.parent.name, rich)):
            # The misspelt name is the one that no Cohort declares, and that fewer use.
            mine, other = holder.parent, rich[meant]
            theirs = not other.item and (bool(mine.item) or len(other.children) < len(mine.children))
            cause = (
                f"it is in cohort {mine.name}, and "
                f"{listed(one.name for one in other.children) or 'the quota'} in {meant}"
            )
            if theirs:
                yield other.children[0].parent_spot, cause, f"Did you mean {mine.name}?"
            yield holder.parent_spot, cause, f"Did you mean {meant}?"
    if rich and not queue.owned(pool):
        cause = (
            f"nobody in cohort {queue.parent.name} has any to lend"
            if queue.parent
            else "it owns none and is in no cohort"
        )
        yield queue.parent_spot, cause, f"Join cohort {listed(rich)}, or give the queue a nominalQuota."


@dataclass(frozen=True)
class Batch:
    """Some of a service's pods, and the flavors whose nominal quota holds them; None if none does."""

    demand: Demand
    count: int
    flavors: tuple[str, ...] | None


def peak_of(setup: QueueSetup, queue: Holder) -> list[Batch]:
    """The queue's inference at its peak, rollouts included, laid over the queue's own quota."""
    free = {pool: row.nominal for pool, row in queue.rows.items()}

    def choices(demand: Demand) -> int:
        return sum(
            not clash(setup, demand.asks[0], flavor) for group in queue.groups for flavor in group.flavors
        )

    batches = []
    for demand in sorted((one for one in setup.serving(queue) if one.asks), key=choices):
        ask, left = demand.asks[0], (demand.shape.replicas or 0) + demand.shape.surge
        each = {name: amount for name, amount in needs_of(setup, queue, ask, 1).items() if amount}
        while left:
            batch = Batch(demand, left, ())
            for group in (group for group in queue.groups if each.keys() & set(group.resources)):
                rooms = {
                    flavor: min(
                        int(free.get(Pool(flavor, name), ZERO) / each[name])
                        for name in group.resources
                        if name in each
                    )
                    for flavor in group.flavors
                    if not clash(setup, ask, flavor)
                }
                flavor = next((name for name, room in rooms.items() if room), None)
                if flavor is None:
                    batch = Batch(demand, left, None)
                    break
                batch = replace(
                    batch, count=min(batch.count, rooms[flavor]), flavors=(*(batch.flavors or ()), flavor)
                )
            for pool in (pool for pool in free if pool.flavor in (batch.flavors or ())):
                free[pool] -= each.get(pool.resource, ZERO) * batch.count
            batches.append(batch)
            left -= batch.count
    return batches
