"""Rules on whether inference keeps, and gets back, what it needs."""

from collections.abc import Iterator

from harness.core.support.documents import nearest
from harness.kube.inventory.amounts import ZERO, spelled, summed
from harness.kube.operators.kueue.names import PRIORITY_LABEL, QUEUE_LABEL
from harness.queues.findings import Finding, Weight, listed, unchecked
from harness.queues.rules.references import missing
from harness.queues.setup import kinds
from harness.queues.setup.fit import clash, misfits, needs_of, peak_of
from harness.queues.setup.model import Demand, QueueSetup
from harness.queues.setup.quota import Holder, Pool

_NO_ROOM = "insufficient unused quota"


def unprotected(setup: QueueSetup) -> Iterator[Finding]:
    for name in sorted(set(setup.named_inference) - setup.queues.keys()):
        fix = nearest(name, setup.queues, "Correct cluster.inference_queues.")
        yield Finding(Weight.FAILURE, None, f"ClusterQueue {name} does not exist.", fix)
    if not setup.inference_queues and not setup.named_inference:
        how = (
            "Name them with --inference."
            if setup.inventory.from_files
            else "Name them in cluster.inference_queues."
        )
        yield unchecked("Inference queues", f"No model server uses a queue. {how}")
    for queue in (queue for queue in setup.inference_queues if queue.parent):
        lends = any(queue.owned(pool) > queue.kept(pool) for pool in queue.rows)
        if lends and (policy := queue.policy("reclaimWithinCohort")) != "Any":
            problem = f"It serves inference and has reclaimWithinCohort: {policy}, so what it lends may not come back."
            spot = queue.spec.at("preemption", "reclaimWithinCohort")
            yield Finding(Weight.FAILURE, spot, problem, "Set it to Any.", _NO_ROOM, stops=(("peak", queue),))
        for pool, row in queue.rows.items():
            if row.borrowing_limit != 0:
                problem = (
                    f"It serves inference and may borrow {pool.resource} of flavor {pool.flavor}, which the "
                    "lender can take back."
                )
                yield Finding(
                    Weight.FAILURE,
                    row.spot.at("borrowingLimit"),
                    problem,
                    "Set borrowingLimit: 0.",
                    stops=(("evicted", queue),),
                )
        spot = queue.spec.at("flavorFungibility", "whenCanPreempt")
        if (
            lends
            and spot.value in (None, "TryNextFlavor")
            and any(len(group.flavors) > 1 for group in queue.groups)
        ):
            problem = "Inference takes another free flavor before it takes its first one back."
            yield Finding(Weight.WARNING, spot, problem, "Set MayStopSearch if the first flavor matters.")


def unqueued(setup: QueueSetup) -> Iterator[Finding]:
    for demand in (demand for demand in setup.demands if demand.shape.serves):
        labels, label = demand.shape.item.at("metadata", "labels"), demand.queue_label
        if label and not demand.local:
            yield missing(
                setup,
                kinds.LOCAL_QUEUE,
                label,
                label.value,
                "doesn't exist",
                demand,
                namespace=demand.namespace,
            )
        elif not demand.local:
            problem = f"It names no existing queue in {QUEUE_LABEL}, so no quota is kept for it."
            yield Finding(Weight.FAILURE, labels, problem, "Add the label.")
        if not demand.priority_class:
            yield Finding(
                Weight.FAILURE,
                labels,
                f"It has no {PRIORITY_LABEL}.",
                "Add the label, with a class above training's.",
            )


def over_quota(setup: QueueSetup) -> Iterator[Finding]:
    for queue in setup.inference_queues:
        serving = [demand for demand in setup.serving(queue) if demand.asks]
        for demand in setup.serving(queue):
            yield from demand.not_judged()
            for one in misfits(setup, queue, demand.asks):
                if (one.uncovered and setup.settings.item) or one.clash:
                    yield Finding(
                        Weight.FAILURE,
                        one.spot,
                        f"{demand.title} is never admitted. It {one.problem}.",
                        one.fix,
                        one.words,
                        stops=(demand,),
                    )
        left_out = [batch.demand for batch in peak_of(setup, queue) if batch.flavors is None]
        if left_out and not any(one.clash for one in misfits(setup, queue, left_out[0].asks)):
            yield from _peak(setup, queue, serving, left_out[0])


def _peak(setup: QueueSetup, queue: Holder, serving: list[Demand], left_out: Demand) -> Iterator[Finding]:
    steady = summed(needs_of(setup, queue, one.asks[0], one.shape.replicas or 0) for one in serving)
    peak = summed([steady, *(needs_of(setup, queue, one.asks[0], one.shape.surge) for one in serving)])
    open_to_it = {
        pool: row for pool, row in queue.rows.items() if not clash(setup, left_out.asks[0], pool.flavor)
    }
    stops, who = (("peak", queue), ("evicted", queue)), listed(one.title for one in serving)
    over = False
    for name, amount in peak.items():
        rows = [row for pool, row in queue.rows.items() if pool.resource == name]
        if rows and amount > (quota := sum((row.nominal for row in rows), ZERO)):
            over, extra = True, amount - steady[name]
            rollout = f" ({spelled(extra, name)} of it for a rollout's extra pods)" if extra else ""
            problem = (
                f"Predictors in {queue.name} peak at {spelled(amount, name)} {name}{rollout}, over its "
                f"quota of {spelled(quota, name)}: {who}."
            )
            other = (
                "roll out with maxSurge: 0 and maxUnavailable: 1"
                if steady[name] <= quota
                else "run fewer replicas"
            )
            fix = f"Raise nominalQuota to {spelled(rows[0].nominal + amount - quota, name)}, or {other}."
            yield Finding(Weight.FAILURE, rows[0].spot.at("nominalQuota"), problem, fix, stops=stops)
    if not over:
        flavors = listed(pool.flavor for pool in open_to_it)
        problem = (
            f"At their peak, the pods of {left_out.title} do not fit the quota of the flavors that they can "
            f"use ({flavors})."
        )
        yield Finding(
            Weight.FAILURE,
            queue.spec.at("resourceGroups"),
            problem,
            "Raise nominalQuota there, or run fewer replicas.",
            stops=stops,
        )


def pools_of(setup: QueueSetup, queue: Holder, demand: Demand) -> set[Pool]:
    return {
        pool
        for ask in demand.asks
        for pool in queue.rows
        if ask.charge.get(pool.resource) and not clash(setup, ask, pool.flavor)
    }


def rivals_of(setup: QueueSetup, queue: Holder) -> list[Demand]:
    """The jobs that share a queue, and some of its quota, with inference."""
    wanted = {pool for demand in setup.serving(queue) for pool in pools_of(setup, queue, demand)}
    return [
        one
        for one in setup.training(queue)
        if one.priority is not None and pools_of(setup, queue, one) & wanted
    ]


def behind_training(setup: QueueSetup) -> Iterator[Finding]:
    """Where the two share one queue, only priority brings inference's quota back."""
    for queue in setup.inference_queues:
        ranked = [demand for demand in setup.serving(queue) if demand.priority is not None]
        if not (ranked and (rivals := rivals_of(setup, queue))):
            continue
        low, high = (
            min(ranked, key=lambda one: one.priority or 0),
            max(rivals, key=lambda one: one.priority or 0),
        )
        stops = (("peak", queue), ("evicted", queue))
        if queue.policy("withinClusterQueue") == "Never":
            problem = f"{high.title} shares this queue with {low.title}, and is never preempted for it."
            spot = queue.spec.at("preemption", "withinClusterQueue")
            yield Finding(Weight.FAILURE, spot, problem, "Set it to LowerPriority.", _NO_ROOM, stops=stops)
        elif (high.priority or 0) >= (low.priority or 0):
            spot = low.priority_class[1] if low.priority_class else low.shape.item.at("metadata", "labels")
            problem = (
                f"Its priority of {low.priority} is not above the {high.priority} of {high.title}, which "
                f"shares {queue.name}."
            )
            yield Finding(
                Weight.FAILURE, spot, problem, "Give inference the higher priority.", _NO_ROOM, stops=stops
            )
