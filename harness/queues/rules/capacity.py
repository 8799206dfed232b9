"""Rules on whether there is anything behind the quota."""

from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal

from harness.kube.inventory.amounts import ZERO, amounts_of, is_device, spelled, summed
from harness.kube.inventory.objects import NODE, KubeObject
from harness.kube.inventory.schema import AMOUNTS, LABELS, validate
from harness.queues.findings import Finding, failure, failure_if, listed, unchecked
from harness.queues.model.fit import misfits, shortfall
from harness.queues.model.kinds import FLAVOR
from harness.queues.model.quota import FlavorResource, QuotaNode
from harness.queues.model.setup import QueueSetup

_CHECK = "Whether the quota fits the nodes"


def beyond_nodes(setup: QueueSetup) -> Iterator[Finding]:
    if setup.autoscaled:
        yield unchecked(_CHECK, "cluster.autoscaled is set, so the nodes of today are no limit.")
    elif setup.inventory.from_files and not setup.inventory.of(NODE):
        yield unchecked(_CHECK, "No Node is among the files. Add the output of `kubectl get nodes -o yaml`.")
    else:
        yield from _over_promised(setup, setup.inventory.of(NODE))


def _over_promised(setup: QueueSetup, nodes: list[KubeObject]) -> Iterator[Finding]:
    labels = {node: validate(node.at("metadata", "labels"), LABELS) or {} for node in nodes}
    allocatable = {node: amounts_of(validate(node.at("status", "allocatable"), AMOUNTS)) for node in nodes}
    anywhere = {name for has in allocatable.values() for name in has}
    promisers: dict[FlavorResource, list[QuotaNode]] = defaultdict(list)
    for owner in (*setup.queues.values(), *setup.cohorts.values()):
        for fr in (fr for fr, row in owner.rows.items() if row.nominal):
            promisers[fr].append(owner)
    wanted = {one.name: one.get("spec", "nodeLabels", default={}) for one in setup.inventory.of(FLAVOR)}
    homes = {
        name: frozenset(node for node in nodes if wanted[name].items() <= labels[node].items())
        for name in wanted.keys() & {fr.flavor for fr in promisers}
    }
    totals = {home: summed(allocatable[node] for node in home) for home in set(homes.values())}
    promised = {fr: sum((one.nominal[fr] for one in owners), ZERO) for fr, owners in promisers.items()}
    crowded: set[tuple[frozenset[KubeObject], str]] = set()

    for fr, owners in promisers.items():
        name = fr.resource
        if fr.flavor not in homes or name in setup.settings.derived:
            continue
        largest = max(owners, key=lambda one: one.rows[fr].nominal)
        ref, home = largest.rows[fr].ref.at("nominalQuota"), homes[fr.flavor]
        there = totals[home].get(name, ZERO)
        may_be_unlisted = name in setup.unlisted or not (setup.settings.obj or name.endswith("/gpu"))
        if name not in anywhere and may_be_unlisted:
            why = "No node lists it, and it may be a name that only Kueue counts in."
            yield unchecked(f"Whether the quota of {name} fits the nodes", why)
        elif promised[fr] > there:
            problem = (
                f"Queues promise {spelled(promised[fr], name)} {name} of flavor {fr.flavor}; its nodes have "
                f"{spelled(there, name)}. The promise is that of {listed(one.spec.obj.title for one in owners)}."
            )
            yield failure(
                ref, problem, "Lower nominalQuota: what is admitted beyond the nodes stays Pending."
            )
        elif (home, name) not in crowded:
            alike = (one for one in promised if one.resource == name)
            inside = [one for one in alike if homes.get(one.flavor) and homes[one.flavor] <= home]
            fitting = all(promised[one] <= totals[homes[one.flavor]].get(name, ZERO) for one in inside)
            if fitting and (total := sum((promised[one] for one in inside), ZERO)) > there:
                crowded.add((home, name))
                serves = any(one in queue.rows for queue in setup.inference_queues for one in inside)
                flavors = listed(one.flavor for one in inside)
                problem = (
                    f"Flavors {flavors} share nodes that have {spelled(there, name)} {name}, and promise "
                    f"{spelled(total, name)} between them."
                )
                fix = "Give each flavor nodeLabels of its own, or lower nominalQuota."
                yield Finding(failure_if(serves and is_device(name)), ref, problem, fix)


def pods_on_nodes(setup: QueueSetup) -> Iterator[Finding]:
    """Nodes among the files must not suggest more than `beyond_nodes` does with them."""
    if setup.inventory.of(NODE):
        yield unchecked(
            "Whether each pod fits a node",
            "Only the sums of the quota are held against the Nodes. No pod is matched to one.",
        )


def starved_queues(setup: QueueSetup) -> Iterator[Finding]:
    for queue in setup.queues.values():
        if queue.in_cycle or not setup.knows_cohort_of(queue):
            continue
        frs = {name: [fr for fr in queue.rows if fr.resource == name] for name in queue.resources}
        starved = [name for name in frs if not any(queue.most(fr) for fr in frs[name])]
        if not starved:
            continue
        # No quota of one resource is also how a queue is kept from it on purpose.
        works = any(
            workload.pod_sets and not misfits(setup, queue, workload.pod_sets)
            for workload in setup.users[queue]
        )
        meant_to_borrow = queue.parent and setup.local_queues[queue.name] and not works
        ref, cause, fix = shortfall(setup, queue, frs[starved[0]][0], Decimal(1))
        problem = f"{queue.name} owns no {listed(starved)} and can borrow none: {cause}."
        level = failure_if(meant_to_borrow or len(starved) == len(frs))
        words = "insufficient quota ... > maximum capacity (0)"
        yield Finding(level, ref, problem, fix, words, stops=(("starved", queue),))
