"""Rules on whether there is anything behind the quota."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal

from harness.core.support.documents import closest
from harness.kube.inventory.amounts import ZERO, is_device, spelled
from harness.kube.inventory.nodes import Node
from harness.kube.inventory.objects import NODE, FieldRef
from harness.queues.findings import Finding, Level, failure_if, listed, unchecked, warning
from harness.queues.model.assignment import buys_nodes
from harness.queues.model.fit import misfits
from harness.queues.model.flavors import labels_of, spelled_labels
from harness.queues.model.kinds import FLAVOR
from harness.queues.model.names import is_typo
from harness.queues.model.quota import FlavorResource, QuotaNode
from harness.queues.model.setup import QueueSetup
from harness.queues.model.shortfall import on_nodes, owners_of, promised, shortfall
from harness.queues.rule_ids import RuleId

_CHECK = "Whether the quota fits the nodes"


def beyond_nodes(setup: QueueSetup) -> Iterator[Finding]:
    inventory = setup.inventory
    if setup.autoscaled:
        how = "--autoscaled is given" if inventory.from_files else "cluster.autoscaled is set"
        yield unchecked(_CHECK, f"{how}, so the nodes of today are no limit.")
    elif not setup.nodes.all and inventory.from_files:
        why = (
            "No Node is among the files, so no pod is matched to one either. Add the output of `kubectl "
            "get nodes -o yaml`."
        )
        yield unchecked(_CHECK, inventory.unread.get(NODE, why))
    if not setup.nodes.all:
        return
    owners = {
        fr: some
        for fr, some in setup.once(owners_of).items()
        if inventory.find(FLAVOR, fr.flavor) and not any(buys_nodes(setup, one, fr.flavor) for one in some)
    }
    empty = {fr.flavor: None for fr in owners if not _home(setup, fr.flavor)}
    yield from (one for name in empty for one in _without_nodes(setup, name))
    if not setup.autoscaled:
        listed_ones = [
            fr for fr in owners if fr.flavor not in empty and fr.resource not in setup.settings.derived
        ]
        yield from (one for fr in listed_ones for one in _over_promised(setup, fr, owners[fr]))
        yield from _crowded(setup, [fr for fr in listed_ones if is_device(fr.resource)])


def _home(setup: QueueSetup, flavor: str) -> Sequence[Node]:
    return setup.nodes.with_labels(labels_of(setup, flavor))


def _unclaimed(setup: QueueSetup, key: str) -> list[Node]:
    """The nodes that no flavor picks by this label."""
    flavors = (one.name for one in setup.inventory.of(FLAVOR) if key in labels_of(setup, one.name))
    claimed = {node for name in flavors for node in _home(setup, name)}
    return [node for node in setup.nodes.all if node not in claimed]


def _slip(setup: QueueSetup, labels: FieldRef) -> tuple[FieldRef, str] | None:
    """A label that is nearly one which some nodes have, where no other flavor stands for those nodes."""
    for key, value in labels.value.items():
        if setup.nodes.with_labels({key: value}):
            continue
        nodes, value = setup.once(_unclaimed, key), value or ""
        values = sorted({node.labels[key] for node in nodes if key in node.labels})
        inside = (one for one in values if len(value) > 2 and value.casefold() in one.casefold())
        # Another model or another pool differs by a whole word.
        alike = (one for one in values if is_typo(value, one))
        if meant := next(alike, None) or next(inside, None):
            return labels.at(key), f"Did you mean {meant}?"
        keys = {name for node in nodes for name, has in node.labels.items() if has == value}
        if not values and (meant := closest(key, keys, 0.8)):
            return labels.at(key), f"Write {meant}."
    return None


def _without_nodes(setup: QueueSetup, name: str) -> Iterator[Finding]:
    flavor = setup.inventory.find(FLAVOR, name)
    assert flavor
    labels = flavor.at("spec", "nodeLabels")
    problem = (
        f"No node has its labels ({spelled_labels(labels.value)}), so what is admitted with it stays Pending."
    )
    if slip := _slip(setup, labels):
        yield Finding(
            failure_if(not setup.autoscaled), slip[0], problem, slip[1], rule=RuleId.FLAVOR_WITHOUT_NODES
        )
    elif not setup.autoscaled:
        yield warning(
            labels, problem, f"Correct them, or {_say_it_scales(setup)}.", rule=RuleId.FLAVOR_WITHOUT_NODES
        )


def _say_it_scales(setup: QueueSetup) -> str:
    how = "pass --autoscaled" if setup.inventory.from_files else "set cluster.autoscaled"
    return f"{how} if its pool is scaled to zero"


def _over_promised(setup: QueueSetup, fr: FlavorResource, owners: Sequence[QuotaNode]) -> Iterator[Finding]:
    name, there, total = fr.resource, setup.once(on_nodes, fr), setup.once(promised, fr)
    largest = max(owners, key=lambda one: one.nominal[fr])
    ref, rule = largest.rows[fr].ref.at("nominalQuota"), RuleId.QUOTA_BEYOND_NODES
    if name not in setup.nodes.resources and (
        name in setup.unlisted or not (setup.settings.obj or name.endswith("/gpu"))
    ):
        why = "No node lists it, and it may be a name that only Kueue counts in."
        yield unchecked(f"Whether the quota of {name} fits the nodes", why)
        return
    # A quota far beyond the nodes is how a queue rations only its accelerators.
    is_unlimited = total >= 2 * there and any(map(is_device, largest.resources))
    if total <= there or (is_unlimited and not is_device(name)):
        return
    problem = (
        f"Queues promise {spelled(total, name)} {name} of flavor {fr.flavor}; its nodes have {spelled(there, name)}, "
        "and what is admitted beyond that stays Pending. The promise is that of "
        f"{listed(one.spec.obj.title for one in owners)}."
    )
    if not there and is_device(name) and not labels_of(setup, fr.flavor):
        fix = f"Correct the resource's name, or {_say_it_scales(setup)}."
        yield warning(ref, problem, fix, rule=RuleId.FLAVOR_WITHOUT_NODES)
    elif not there and (flavor := setup.inventory.find(FLAVOR, fr.flavor)) and name in setup.nodes.resources:
        fix = f"Give it the labels of nodes that have {name}."
        yield Finding(failure_if(is_device(name)), flavor.at("spec", "nodeLabels"), problem, fix, rule=rule)
    else:
        left = largest.nominal[fr] - (total - there)
        fix = f"Lower it to {spelled(left, name)}, or share the cut among them."
        cut = f"Lower their nominalQuota by {spelled(total - there, name)} in all."
        yield Finding(failure_if(is_device(name)), ref, problem, fix if left >= 0 else cut, rule=rule)


def _crowded(setup: QueueSetup, quotas: Sequence[FlavorResource]) -> Iterator[Finding]:
    """Flavors that each fit their nodes, and promise the same devices twice."""
    homes = {
        fr: frozenset(node for node in _home(setup, fr.flavor) if node.allocatable.get(fr.resource))
        for fr in quotas
    }
    fitting = [fr for fr in quotas if homes[fr] and setup.once(promised, fr) <= setup.once(on_nodes, fr)]
    for fr in {(homes[fr], fr.resource): fr for fr in reversed(fitting)}.values():
        name, there = fr.resource, setup.once(on_nodes, fr)
        inside = [one for one in fitting if one.resource == name and homes[one] <= homes[fr]]
        if (total := sum((setup.once(promised, one) for one in inside), ZERO)) > there:
            serves = any(one in queue.rows for queue in setup.inference_queues for one in inside)
            problem = (
                f"Flavors {listed(one.flavor for one in inside)} share nodes that have {spelled(there)} {name}, and "
                f"promise {spelled(total)} between them."
            )
            fix = (
                "Give each flavor nodeLabels of its own, or lower their nominalQuota by "
                f"{spelled(total - there)} in all."
            )
            ref = (
                max(setup.once(owners_of)[fr], key=lambda one: one.nominal[fr])
                .rows[fr]
                .ref.at("nominalQuota")
            )
            yield Finding(failure_if(serves), ref, problem, fix, rule=RuleId.FLAVORS_SHARE_NODES)


def starved_queues(setup: QueueSetup) -> Iterator[Finding]:
    for queue in setup.queues.values():
        if queue.in_cycle or not (setup.knows_cohort_of(queue) and setup.has_flavors(queue)):
            continue
        frs = {name: [fr for fr in queue.rows if fr.resource == name] for name in queue.resources}
        starved = [name for name in frs if not any(queue.most(fr) for fr in frs[name])]
        if not starved:
            continue
        # No quota of one resource is also how a queue is kept from it on purpose.
        works = any(one.pod_sets and not misfits(setup, queue, one.pod_sets) for one in setup.users[queue])
        meant_to_borrow = queue.parent and setup.local_queues[queue.name] and not works
        ref, cause, fix = shortfall(setup, queue, frs[starved[0]][0], Decimal(1))
        problem = f"{queue.name} owns no {listed(starved)} and can borrow none: {cause}."
        level: Level = failure_if(meant_to_borrow or len(starved) == len(frs))
        words = "insufficient quota ... > maximum capacity (0)"
        found = Finding(
            level, ref, problem, fix, words, rule=RuleId.STARVED_QUEUE, about=queue.obj, cause=ref
        )
        yield replace(found, general=True)
