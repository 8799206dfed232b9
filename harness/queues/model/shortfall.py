"""The setting that keeps a queue from some quota, and a change that gives it enough."""

from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal
from itertools import islice

from harness.core.support.documents import closest
from harness.kube.inventory.amounts import ZERO, is_device, spelled
from harness.kube.inventory.objects import FieldRef
from harness.queues.findings import listed
from harness.queues.model.flavors import Misfit, labels_of
from harness.queues.model.names import Spellings
from harness.queues.model.quota import FlavorResource, QuotaNode
from harness.queues.model.setup import QueueSetup
from harness.queues.rule_ids import RuleId

# The field, what it does, and how to change it.
Cause = tuple[FieldRef, str, str]
MUST_SHRINK = "Ask for at most"


def owners_of(setup: QueueSetup) -> dict[FlavorResource, list[QuotaNode]]:
    found = defaultdict(list)
    for owner in (*setup.queues.values(), *setup.cohorts.values()):
        for fr in (fr for fr, amount in owner.nominal.items() if amount):
            found[fr].append(owner)
    return dict(found)


def promised(setup: QueueSetup, fr: FlavorResource) -> Decimal:
    return sum((one.nominal[fr] for one in setup.once(owners_of).get(fr, ())), ZERO)


def on_nodes(setup: QueueSetup, fr: FlavorResource) -> Decimal:
    home = setup.nodes.with_labels(labels_of(setup, fr.flavor))
    return sum((node.allocatable.get(fr.resource, ZERO) for node in home), ZERO)


def can_promise(setup: QueueSetup, fr: FlavorResource, more: Decimal) -> bool:
    """Whether the quota can grow by this much without outgrowing the nodes that are known."""
    there = setup.once(on_nodes, fr) if is_device(fr.resource) and not setup.autoscaled else ZERO
    return not there or setup.once(promised, fr) + more <= there


def over_quota(setup: QueueSetup, queue: QuotaNode, fr: FlavorResource, need: Decimal) -> Misfit:
    ref, cause, fix = shortfall(setup, queue, fr, need)
    amount, most = spelled(need, fr.resource), spelled(queue.most(fr), fr.resource)
    problem = f"asks for {amount} {fr.resource}, and {queue.name} can never have more than {most}: {cause}"
    words = f"insufficient quota for {fr.resource} in flavor {fr.flavor} ... > maximum capacity ({most})"
    return Misfit(RuleId.OVER_QUOTA, ref, problem, fix, words, size=need)


def shortfall(setup: QueueSetup, queue: QuotaNode, fr: FlavorResource, need: Decimal) -> Cause:
    # Inference must not borrow, so for it only more of its own will do.
    if queue not in setup.inference_queues and (found := _limits(setup, queue, fr, need)):
        return found
    own = queue.rows[fr].ref.at("nominalQuota") if fr in queue.rows else queue.spec.at("resourceGroups")
    lent_by_others = queue.root.total.get(fr, ZERO) > queue.nominal.get(fr, ZERO)
    if found := next(_cut_off(setup, queue, fr, need, alone=not lent_by_others), None):
        return found
    theirs = (key for key, total in queue.root.total.items() if total >= need and key not in queue.rows)
    if not lent_by_others and (flavors := [key.flavor for key in theirs if key.resource == fr.resource]):
        cause = f"its cohort has {fr.resource} in flavor {listed(flavors)}, and it lists {fr.flavor}"
        fix = f"Set it to {flavors[0]}, since quota is lent only within a flavor."
        return FieldRef(own.obj, own.key[:-3]).at("name"), cause, fix
    owned, missing = queue.owned(fr), need - queue.most(fr)
    lent = spelled(queue.most(fr) - owned, fr.resource)
    others = f"can borrow {lent}" if queue.parent else "is in no cohort"
    fix = f"Raise nominalQuota to {spelled(owned + missing, fr.resource)} or more, or ask for less."
    if not can_promise(setup, fr, missing):
        most = spelled(queue.most(fr), fr.resource)
        fix = f"{MUST_SHRINK} {most}, since the nodes of flavor {fr.flavor} are too few to raise the quota."
    return own, f"it owns {spelled(owned, fr.resource)} and {others}", fix


def _keepers(setup: QueueSetup, cohort: QuotaNode, fr: FlavorResource) -> list[QuotaNode]:
    """Its members that could lend more, those that keep most first. Inference must get back what it lends."""
    keepers = (one for one in cohort.children if one.kept(fr))
    free = (
        one
        for one in keepers
        if one not in setup.inference_queues or one.policy("reclaimWithinCohort") == "Any"
    )
    return sorted(free, key=lambda one: one.kept(fr), reverse=True)


def _limits(setup: QueueSetup, queue: QuotaNode, fr: FlavorResource, need: Decimal) -> Cause | None:
    """Every limit on borrowing and lending that stands in the way, if raising them all is enough."""

    def some(amount: Decimal) -> str:
        return spelled(amount, fr.resource)

    path, below = list(queue.upwards()), ZERO
    steps: list[tuple[QuotaNode, str, Decimal, str]] = []
    for node in path[:-1]:
        limit, owned = node.rows[fr].borrowing_limit if fr in node.rows else None, node.owned(fr)
        if limit is not None and below + owned + limit < need:
            who = "it" if node is queue else f"cohort {node.name}"
            steps.append(
                (
                    node,
                    "borrowingLimit",
                    need - below - owned,
                    f"{who} owns {some(owned)} and may borrow {some(limit)}",
                )
            )
        below += node.kept(fr)
    missing = need - below - queue.root.owned(fr)
    if missing > 0 and queue.root.total.get(fr, ZERO) < need:
        return None
    for keeper in (one for cohort in path[1:] for one in setup.once(_keepers, cohort, fr) if one not in path):
        if missing <= 0:
            break
        limit, more = keeper.rows[fr].lending_limit or ZERO, min(missing, keeper.kept(fr))
        steps.append((keeper, "lendingLimit", limit + more, f"{keeper.name} lends only {some(limit)}"))
        missing -= more
    if missing > 0 or not 0 < len(steps) <= 4:
        return None
    (first, key, amount, _), *rest = steps
    also = "".join(f", and the {key} of {node.name} to {some(amount)}" for node, key, amount, _ in rest)
    cause = ", and ".join(step[-1] for step in steps)
    return first.rows[fr].ref.at(key), cause, f"Raise {key} to {some(amount)} or more{also}."


def _cohorts_with(setup: QueueSetup, fr: FlavorResource) -> dict[str, QuotaNode]:
    return {name: one for name, one in setup.cohorts.items() if one.root.owned(fr)}


def _cut_off(
    setup: QueueSetup, queue: QuotaNode, fr: FlavorResource, need: Decimal, *, alone: bool
) -> Iterator[Cause]:
    """The likely typo, if the quota that the queue lacks is in another cohort."""
    rich = setup.once(_cohorts_with, fr)
    for node in queue.upwards():
        if not (mine := node.parent):
            break
        near = (rich[name] for name in setup.once(cohort_spellings).near(mine.name) if name in rich)
        if other := next((one for one in near if one.root is not queue.root), None):
            members = listed(one.name for one in other.children) or "the quota"
            cause = f"{'it' if node is queue else node.name} is in cohort {mine.name}, and {members} in {other.name}"
            if is_misspelt(other, mine) and not is_misspelt(mine, other):
                yield other.children[0].parent_field, cause, f"Did you mean {mine.name}?"
            yield node.parent_field, cause, f"Did you mean {other.name}?"
    if alone and not queue.owned(fr):
        names = list(islice((name for name, one in rich.items() if one.root.owned(fr) >= need), 20))
        cause = (
            f"nobody in cohort {queue.parent.name} has any to lend" if queue.parent else "it is in no cohort"
        )
        if names := [name for name in names if rich[name].root is not queue.root]:
            meant = (queue.parent and closest(queue.parent.name, names)) or names[0]
            yield queue.parent_field, cause, f"Set it to {meant}, or give the queue a nominalQuota."


def cohort_spellings(setup: QueueSetup) -> Spellings:
    return Spellings(setup.cohorts)


def is_misspelt(cohort: QuotaNode, other: QuotaNode) -> bool:
    """Of two names that are alike, the wrong one is that which no Cohort declares, and which fewer use."""
    return not cohort.obj and (bool(other.obj) or len(cohort.children) <= len(other.children))
