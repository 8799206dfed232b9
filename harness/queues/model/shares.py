"""Who gets what: each queue's guarantee, the most that it can borrow, and who can preempt it."""

from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from harness.kube.inventory.amounts import ZERO, spelled
from harness.queues.model.quota import FlavorResource, QuotaNode
from harness.queues.model.setup import QueueSetup

# Up to this many borrowers share what is lent, so that each of them borrows.
_SHARING = 8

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


def reclaims(setup: QueueSetup, owner: QuotaNode, borrower: QuotaNode) -> bool:
    policy = owner.policy("reclaimWithinCohort")
    outranks = priority_of(setup, owner) > priority_of(setup, borrower)
    return policy == "Any" or (policy == "LowerPriority" and outranks)


@dataclass
class Share:
    """`observed` has the figures that a real Kueue showed: ("guaranteed" or "borrows", FlavorResource)."""

    queue: QuotaNode
    guaranteed: dict[FlavorResource, Decimal]
    borrows: dict[FlavorResource, Decimal]
    preempted_by: list[str]
    observed: set[tuple[str, FlavorResource]] = field(default_factory=set)
    seen_preempted_by: set[str] = field(default_factory=set)


def share_of(setup: QueueSetup, queue: QuotaNode) -> Share:
    if not setup.is_active(queue):
        return Share(queue, dict.fromkeys(queue.rows, ZERO), dict.fromkeys(queue.rows, ZERO), [])
    usage = borrowing_all(setup, queue)
    held = {
        fr
        for (one, fr), used in usage.items()
        if one.is_queue and used > one.owned(fr) and not reclaims(setup, queue, one)
    }
    guaranteed = {
        fr: min(row.nominal, queue.available(fr, usage)) if fr in held else row.nominal
        for fr, row in queue.rows.items()
    }
    borrows = {fr: queue.most(fr) - row.nominal for fr, row in queue.rows.items()}
    borrowed = [fr for fr, amount in borrows.items() if amount]

    def may_preempt(other: QuotaNode) -> bool:
        borrows_by_preempting = other.policy("borrowWithinCohort", "policy") != "Never"
        while_borrowing = setup.settings.fair_sharing or borrows_by_preempting
        stake = any(fr in other.rows and (while_borrowing or other.lends(fr)) for fr in borrowed)
        return stake and other.policy("reclaimWithinCohort") != "Never" and setup.is_active(other)

    rivals = [one.name for one in queue.peers if may_preempt(one)]
    return Share(queue, guaranteed, borrows, rivals)


def as_json(setup: QueueSetup, shares: list[Share]) -> dict[str, Any]:
    def rows(share: Share) -> list[dict[str, Any]]:
        return [
            {
                "flavor": fr.flavor,
                "resource": fr.resource,
                "owns": spelled(row.nominal, fr.resource),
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
        }
        for one in setup.cohorts.values()
    ]
    return {"queues": queues, "cohorts": cohorts}
