"""Rules on whether there is anything behind the quota."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from decimal import Decimal

from harness.kube.inventory.amounts import ZERO, amounts_of, is_device, spelled, summed
from harness.kube.inventory.fields import AMOUNTS, LABELS, vet
from harness.kube.inventory.items import NODE
from harness.queues.findings import Finding, Weight, failure_if, listed, unchecked
from harness.queues.setup.fit import misfits, shortfall
from harness.queues.setup.model import QueueSetup
from harness.queues.setup.quota import Holder, Pool

CHECK = "Whether the quota fits the nodes"


def beyond_nodes(setup: QueueSetup, unlisted: Collection[str] = ()) -> Iterator[Finding]:
    """`unlisted` are resources that nodes may have without listing them."""
    inventory = setup.inventory
    if inventory.from_files and not inventory.of(NODE):
        yield unchecked(CHECK, "No Node is among the files. Add the output of `kubectl get nodes -o yaml`.")
        return
    nodes = [
        (
            vet(node.at("metadata", "labels"), LABELS) or {},
            amounts_of(vet(node.at("status", "allocatable"), AMOUNTS)),
        )
        for node in inventory.of(NODE)
    ]
    anywhere = {name for _, has in nodes for name in has}
    promisers: dict[Pool, list[Holder]] = defaultdict(list)
    for holder in (*setup.queues.values(), *setup.cohorts.values()):
        for pool in (pool for pool, row in holder.rows.items() if row.nominal):
            promisers[pool].append(holder)
    homes = {
        name: frozenset(
            i
            for i, (labels, _) in enumerate(nodes)
            if (flavor.get("nodeLabels") or {}).items() <= labels.items()
        )
        for name in {pool.flavor for pool in promisers}
        if (flavor := setup.flavor(name)) is not None
    }
    totals = {home: summed(nodes[index][1] for index in home) for home in set(homes.values())}
    promised = {
        pool: sum((one.rows[pool].nominal for one in holders), ZERO) for pool, holders in promisers.items()
    }
    crowded: set[tuple[frozenset[int], str]] = set()

    for pool, holders in promisers.items():
        name = pool.resource
        if pool.flavor not in homes or name in setup.settings.derived:
            continue
        largest = max(holders, key=lambda one: one.rows[pool].nominal)
        spot, home = largest.rows[pool].spot.at("nominalQuota"), homes[pool.flavor]
        there = totals[home].get(name, ZERO)
        if name not in anywhere and (
            name in unlisted or (not setup.settings.item and not name.endswith("/gpu"))
        ):
            yield unchecked(
                f"Whether the quota of {name} fits the nodes",
                "No node lists it, and it may be a name that only Kueue counts in.",
            )
        elif promised[pool] > there:
            problem = (
                f"Queues promise {spelled(promised[pool], name)} {name} of flavor {pool.flavor}; its nodes have "
                f"{spelled(there, name)}. The promise is that of {listed(one.spec.item.title for one in holders)}."
            )
            yield Finding(
                Weight.FAILURE,
                spot,
                problem,
                "Lower nominalQuota: what is admitted beyond the nodes stays Pending.",
            )
        elif (home, name) not in crowded:
            inside = [
                one
                for one in promised
                if one.resource == name and homes.get(one.flavor) and homes[one.flavor] <= home
            ]
            fitting = all(promised[one] <= totals[homes[one.flavor]].get(name, ZERO) for one in inside)
            if fitting and (total := sum((promised[one] for one in inside), ZERO)) > there:
                crowded.add((home, name))
                serves = is_device(name) and any(
                    one in queue.rows for queue in setup.inference_queues for one in inside
                )
                flavors = listed(one.flavor for one in inside)
                problem = (
                    f"Flavors {flavors} share nodes that have {spelled(there, name)} {name}, and promise "
                    f"{spelled(total, name)} between them."
                )
                yield Finding(
                    failure_if(serves),
                    spot,
                    problem,
                    "Give each flavor nodeLabels of its own, or lower nominalQuota.",
                )


def pods_on_nodes(setup: QueueSetup) -> Iterator[Finding]:
    """Nodes among the files must not suggest more than `beyond_nodes` does with them."""
    if setup.inventory.of(NODE):
        yield unchecked(
            "Whether each pod fits a node",
            "Only the sums of the quota are held against the Nodes. No pod is matched to one.",
        )


def starved_queues(setup: QueueSetup) -> Iterator[Finding]:
    for queue in (
        queue for queue in setup.queues.values() if not queue.in_cycle and setup.knows_cohort_of(queue)
    ):
        pools = {name: [pool for pool in queue.rows if pool.resource == name] for name in queue.resources}
        starved = [name for name in pools if not any(queue.most(pool) for pool in pools[name])]
        if not starved:
            continue
        # No quota of one resource is also how a queue is kept from it on purpose.
        works = any(demand.asks and not misfits(setup, queue, demand.asks) for demand in setup.users[queue])
        meant_to_borrow = queue.parent and setup.local_queues[queue.name] and not works
        spot, cause, fix = shortfall(setup, queue, pools[starved[0]][0], Decimal(1))
        problem = f"{queue.name} owns no {listed(starved)} and can borrow none: {cause}."
        weight = failure_if(meant_to_borrow or len(starved) == len(pools))
        yield Finding(
            weight,
            spot,
            problem,
            fix,
            "insufficient quota ... > maximum capacity (0)",
            stops=(("starved", queue),),
        )
