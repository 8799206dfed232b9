"""Who gets what: each queue's guarantee, the most that it can borrow, and who can preempt it."""

from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from harness.kube.inventory.amounts import ZERO, spelled
from harness.queues.setup.model import QueueSetup
from harness.queues.setup.quota import Holder, Pool

# Up to this many borrowers share what is lent, so that each of them borrows.
_SHARING = 8

Usage = dict[tuple[Holder, Pool], Decimal]


def priority_of(setup: QueueSetup, queue: Holder, pick: Any = max) -> int:
    """The highest priority that is known to be used in a queue."""
    return int(pick((one.priority for one in setup.users[queue] if one.priority is not None), default=0))


def borrowing_all(setup: QueueSetup, owner: Holder) -> Usage:
    """What the other queues of its cohort use when they leave it nothing that they could take."""
    active = [one for one in owner.root.members if one.is_queue and (one is owner or setup.is_active(one))]
    place = active.index(owner)
    others = active[place + 1 :] + active[:place]
    usage: Usage = {}
    for pool in owner.rows:
        takers = [one for one in others if pool in one.rows] if owner.owned(pool) > owner.kept(pool) else []
        if 1 < len(takers) <= _SHARING:
            for taker in takers:
                taker.take(pool, taker.owned(pool), usage)
            for taker in takers:
                share = Decimal(int(owner.available(pool, usage) / len(takers)))
                taker.take(pool, max(ZERO, min(share, taker.available(pool, usage))), usage)
        for taker in takers:
            if owner.available(pool, usage) <= owner.kept(pool):
                break
            taker.take(pool, max(ZERO, taker.available(pool, usage)), usage)
    return usage


def reclaims(setup: QueueSetup, owner: Holder, borrower: Holder, pick: Any = max) -> bool:
    policy = owner.policy("reclaimWithinCohort")
    outranks = priority_of(setup, owner) > priority_of(setup, borrower, pick)
    return policy == "Any" or (policy == "LowerPriority" and outranks)


@dataclass
class Share:
    """`observed` has the figures that a real Kueue showed: ("guaranteed" or "borrows", pool)."""

    queue: Holder
    guaranteed: dict[Pool, Decimal]
    borrows: dict[Pool, Decimal]
    preempted_by: list[str]
    observed: set[tuple[str, Pool]] = field(default_factory=set)
    seen_preempted_by: set[str] = field(default_factory=set)


def share_of(setup: QueueSetup, queue: Holder) -> Share:
    if not setup.is_active(queue):
        return Share(queue, dict.fromkeys(queue.rows, ZERO), dict.fromkeys(queue.rows, ZERO), [])
    usage = borrowing_all(setup, queue)
    held = {
        pool
        for (one, pool), used in usage.items()
        if one.is_queue and used > one.owned(pool) and not reclaims(setup, queue, one)
    }
    guaranteed = {
        pool: min(row.nominal, queue.available(pool, usage)) if pool in held else row.nominal
        for pool, row in queue.rows.items()
    }
    borrows = {pool: queue.most(pool) - row.nominal for pool, row in queue.rows.items()}
    borrowed = [pool for pool, amount in borrows.items() if amount]

    def may_preempt(other: Holder) -> bool:
        while_borrowing = (
            setup.settings.fair_sharing or other.policy("borrowWithinCohort", "policy") != "Never"
        )
        stake = any(
            pool in other.rows and (while_borrowing or other.owned(pool) > other.kept(pool))
            for pool in borrowed
        )
        return stake and other.policy("reclaimWithinCohort") != "Never" and setup.is_active(other)

    rivals = [
        one.name for one in queue.root.members if one.is_queue and one is not queue and may_preempt(one)
    ]
    return Share(queue, guaranteed, borrows, rivals)


def as_json(setup: QueueSetup, shares: list[Share]) -> dict[str, Any]:
    def rows(share: Share) -> list[dict[str, Any]]:
        return [
            {
                "flavor": pool.flavor,
                "resource": pool.resource,
                "owns": spelled(row.nominal, pool.resource),
                "guaranteed": spelled(share.guaranteed[pool], pool.resource),
                "borrows": spelled(share.borrows[pool], pool.resource),
                "observed": [name for name in ("guaranteed", "borrows") if (name, pool) in share.observed],
            }
            for pool, row in share.queue.rows.items()
        ]

    def preemptors(share: Share) -> list[dict[str, Any]]:
        own = [share.queue.name] if share.queue.policy("withinClusterQueue") != "Never" else []
        return [
            {
                "queue": name,
                "policy": setup.queues[name].policy(
                    "withinClusterQueue" if name in own else "reclaimWithinCohort"
                ),
                "observed": name in share.seen_preempted_by,
            }
            for name in dict.fromkeys([*share.preempted_by, *own, *sorted(share.seen_preempted_by)])
        ]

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
                f"{spelled(row.nominal, pool.resource)} {pool.resource} of {pool.flavor}"
                for pool, row in one.rows.items()
                if row.nominal
            ],
        }
        for one in setup.cohorts.values()
    ]
    return {"queues": queues, "cohorts": cohorts}
