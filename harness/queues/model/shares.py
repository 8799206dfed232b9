"""Who gets what: each queue's guarantee, the most that it can borrow, and who can preempt it."""

from dataclasses import dataclass, field
from decimal import Decimal
from heapq import nlargest
from itertools import pairwise
from typing import Any

from harness.kube.inventory.amounts import ZERO, spelled
from harness.queues.model.quota import FlavorResource, QuotaNode
from harness.queues.model.setup import QueueSetup

# Up to this many borrowers share what is lent, so that each of them borrows.
_SHARING = 8
# Naming each queue's every preemptor would make the report grow as the square of a cohort.
_MOST_NAMED = 20

Usage = dict[tuple[QuotaNode, FlavorResource], Decimal]


def priority_of(setup: QueueSetup, queue: QuotaNode) -> int:
    """The highest priority that is known to be used in a queue."""
    return max((one.priority for one in setup.users[queue] if one.priority is not None), default=0)


def borrowing_all(setup: QueueSetup, owner: QuotaNode) -> Usage:
    """What the other queues of its cohort use when they leave it nothing that they could take."""
    active = [one for one in owner.root.members if one.is_queue and (one is owner or setup.is_active(one))]
    place = active.index(owner)
    others = active[place + 1 :] + active[:place]
    usage: Usage = {}
    for fr in owner.rows:
        takers = [one for one in others if fr in one.rows] if owner.lends(fr) else []
        if 1 < len(takers) <= _SHARING:
            for taker in takers:
                taker.take(fr, taker.owned(fr), usage)
            for taker in takers:
                share = Decimal(int(owner.available(fr, usage) / len(takers)))
                taker.take(fr, max(ZERO, min(share, taker.available(fr, usage))), usage)
        for taker in takers:
            if owner.available(fr, usage) <= owner.kept(fr):
                break
            taker.take(fr, max(ZERO, taker.available(fr, usage)), usage)
    return usage


def _appetite(setup: QueueSetup, node: QuotaNode, fr: FlavorResource) -> Decimal:
    """The most that it could use of what the cohort above it holds."""
    if node.is_queue and not (fr in node.rows and setup.is_active(node)):
        return ZERO
    limit = node.rows[fr].borrowing_limit if fr in node.rows else None
    allowed = node.root.total.get(fr, ZERO) if limit is None else node.owned(fr) - node.kept(fr) + limit
    return (
        allowed if node.is_queue else min(allowed, max(ZERO, setup.once(_demand, node, fr) - node.kept(fr)))
    )


def _demand(setup: QueueSetup, cohort: QuotaNode, fr: FlavorResource) -> Decimal:
    return sum((setup.once(_appetite, child, fr) for child in cohort.children), ZERO)


def _left_to(setup: QueueSetup, queue: QuotaNode, fr: FlavorResource) -> Decimal:
    """What is free for it once every other queue has taken all that it can."""
    usage: Usage = {}
    passed_up = ZERO
    for child, cohort in pairwise(queue.upwards()):
        usage[cohort, fr] = setup.once(_demand, cohort, fr) - setup.once(_appetite, child, fr) + passed_up
        passed_up = min(setup.once(_appetite, cohort, fr), max(ZERO, usage[cohort, fr] - cohort.kept(fr)))
    return queue.available(fr, usage)


def _top_borrowers(setup: QueueSetup, root: QuotaNode, fr: FlavorResource) -> list[QuotaNode]:
    able = (one for one in root.members if one.is_queue and fr in one.rows and one.most(fr) > one.owned(fr))
    return nlargest(2, filter(setup.is_active, able), key=lambda one: priority_of(setup, one))


def _guaranteed(setup: QueueSetup, queue: QuotaNode, fr: FlavorResource) -> Decimal:
    policy = queue.policy("reclaimWithinCohort")
    rival = next((one for one in setup.once(_top_borrowers, queue.root, fr) if one is not queue), None)
    if rival is None or policy == "Any":
        return queue.nominal[fr]
    outranks = policy == "LowerPriority" and priority_of(setup, queue) > priority_of(setup, rival)
    return queue.nominal[fr] if outranks else min(queue.nominal[fr], _left_to(setup, queue, fr))


def _preemptors(setup: QueueSetup, root: QuotaNode, borrowed: frozenset[FlavorResource]) -> list[str]:
    def may_preempt(other: QuotaNode) -> bool:
        borrows_by_preempting = other.policy("borrowWithinCohort", "policy") != "Never"
        while_borrowing = setup.settings.fair_sharing or borrows_by_preempting
        stake = any(fr in other.rows and (while_borrowing or other.lends(fr)) for fr in borrowed)
        return stake and other.policy("reclaimWithinCohort") != "Never" and setup.is_active(other)

    return [one.name for one in root.members if one.is_queue and may_preempt(one)]


@dataclass
class Share:
    """`observed` has the figures that a real Kueue showed: ("guaranteed" or "borrows", FlavorResource)."""

    queue: QuotaNode
    guaranteed: dict[FlavorResource, Decimal]
    borrows: dict[FlavorResource, Decimal]
    preempted_by: list[str]
    more_preemptors: int = 0
    observed: set[tuple[str, FlavorResource]] = field(default_factory=set)
    seen_preempted_by: set[str] = field(default_factory=set)


def share_of(setup: QueueSetup, queue: QuotaNode) -> Share:
    if not setup.is_active(queue):
        return Share(queue, dict.fromkeys(queue.rows, ZERO), dict.fromkeys(queue.rows, ZERO), [])
    guaranteed = {fr: _guaranteed(setup, queue, fr) for fr in queue.rows}
    borrows = {fr: queue.most(fr) - row.nominal for fr, row in queue.rows.items()}
    rivals = setup.once(_preemptors, queue.root, frozenset(fr for fr, amount in borrows.items() if amount))
    named = [name for name in rivals[: _MOST_NAMED + 1] if name != queue.name][:_MOST_NAMED]
    return Share(queue, guaranteed, borrows, named, len(rivals) - (queue.name in rivals) - len(named))


def _lent(queue: QuotaNode, fr: FlavorResource) -> str:
    return spelled(queue.owned(fr) - queue.kept(fr) if queue.parent else ZERO, fr.resource)


def as_json(setup: QueueSetup, shares: list[Share]) -> dict[str, Any]:
    def rows(share: Share) -> list[dict[str, Any]]:
        return [
            {
                "flavor": fr.flavor,
                "resource": fr.resource,
                "owns": spelled(row.nominal, fr.resource),
                "lends": _lent(share.queue, fr),
                "guaranteed": spelled(share.guaranteed[fr], fr.resource),
                "borrows": spelled(share.borrows[fr], fr.resource),
                "observed": [name for name in ("guaranteed", "borrows") if (name, fr) in share.observed],
            }
            for fr, row in share.queue.rows.items()
        ]

    def preemptors(share: Share) -> list[dict[str, Any]]:
        own = [share.queue.name] if share.queue.policy("withinClusterQueue") != "Never" else []
        found = []
        for name in dict.fromkeys([*share.preempted_by, *own, *sorted(share.seen_preempted_by)]):
            policy = setup.queues[name].policy("withinClusterQueue" if name in own else "reclaimWithinCohort")
            found.append({"queue": name, "policy": policy, "observed": name in share.seen_preempted_by})
        return found

    queues = [
        {
            "name": share.queue.name,
            "cohort": share.queue.parent and share.queue.parent.name,
            "active": setup.is_active(share.queue),
            "inference": share.queue in setup.inference_queues,
            "reclaims": share.queue.policy("reclaimWithinCohort"),
            "quota": rows(share),
            "preempted_by": preemptors(share),
            "more_preemptors": share.more_preemptors,
        }
        for share in shares
    ]
    cohorts = [
        {
            "name": one.name,
            "parent": one.parent and one.parent.name,
            "owns": [
                f"{spelled(row.nominal, fr.resource)} {fr.resource} of {fr.flavor}"
                for fr, row in one.rows.items()
                if row.nominal
            ],
            "quota": [
                {"flavor": fr.flavor, "resource": fr.resource, "owns": spelled(amount, fr.resource)}
                for fr, amount in one.nominal.items()
                if amount
            ],
        }
        for one in setup.cohorts.values()
    ]
    return {"queues": queues, "cohorts": cohorts}
