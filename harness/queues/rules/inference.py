"""Rules on whether inference keeps, and gets back, what it needs."""

from collections.abc import Iterator
from functools import partial

from harness.core.support.documents import nearest
from harness.kube.inventory.amounts import ZERO, spelled
from harness.kube.operators.kueue.names import PRIORITY_LABEL, QUEUE_LABEL
from harness.queues.findings import Finding, failure, listed, unchecked, warning
from harness.queues.model import kinds
from harness.queues.model.charges import PodSetResources
from harness.queues.model.fit import Batch, misfits, peak_of
from harness.queues.model.flavors import clash, needs_of
from harness.queues.model.quota import FlavorResource, QuotaNode
from harness.queues.model.setup import QueueSetup, Workload
from harness.queues.model.shortfall import can_promise
from harness.queues.rule_ids import RuleId
from harness.queues.rules.references import missing

_NO_ROOM = "insufficient unused quota"


def unprotected(setup: QueueSetup) -> Iterator[Finding]:
    for name in sorted(set(setup.named_inference) - setup.queues.keys()):
        fix = nearest(name, setup.queues, "Correct cluster.inference_queues.")
        yield failure(None, f"ClusterQueue {name} does not exist.", fix, rule=RuleId.MISSING_QUEUE)
    if not setup.inference_queues and not setup.named_inference:
        how = "with --inference" if setup.inventory.from_files else "in cluster.inference_queues"
        yield unchecked("Inference queues", f"No model server uses a queue. Name them {how}.")
    for queue in (queue for queue in setup.inference_queues if queue.parent):
        lends = any(map(queue.lends, queue.rows))
        if lends and (policy := queue.policy("reclaimWithinCohort")) != "Any":
            problem = f"It serves inference and has reclaimWithinCohort: {policy}, so what it lends may not come back."
            ref = queue.spec.at("preemption", "reclaimWithinCohort")
            yield failure(
                ref,
                problem,
                "Set it to Any.",
                _NO_ROOM,
                rule=RuleId.INFERENCE_NO_RECLAIM,
                stops=(("peak", queue),),
            )
        if borrowed := [fr for fr, row in queue.rows.items() if row.borrowing_limit != 0]:
            what = listed(f"{fr.resource} of {fr.flavor}" for fr in borrowed)
            problem = f"It serves inference and may borrow {what}, which the lender can take back."
            ref = queue.rows[borrowed[0]].ref.at("borrowingLimit")
            fix = "Set borrowingLimit: 0 on each." if borrowed[1:] else "Set it to 0."
            yield failure(ref, problem, fix, rule=RuleId.INFERENCE_BORROWS, stops=(("evicted", queue),))
        ref = queue.spec.at("flavorFungibility", "whenCanPreempt")
        has_choice = any(len(group.flavors) > 1 for group in queue.groups)
        if lends and has_choice and ref.value in (None, "TryNextFlavor"):
            problem = "Inference takes another free flavor before it takes its first one back."
            stays = "MayStopSearch" if setup.release.kueue >= (0, 15) else "Preempt"
            fix = f"Set it to {stays}, if the first flavor matters."
            yield warning(ref, problem, fix, rule=RuleId.INFERENCE_CHANGES_FLAVOR)


def unqueued(setup: QueueSetup) -> Iterator[Finding]:
    for workload in (workload for workload in setup.workloads if workload.job.serves):
        labels, label = workload.job.obj.at("metadata", "labels"), workload.queue_label
        if label and not workload.local:
            yield missing(
                setup, kinds.LOCAL_QUEUE, label, "doesn't exist", workload, namespace=workload.namespace
            )
        elif not workload.local:
            problem = f"It names no existing queue in {QUEUE_LABEL}, so no quota is kept for it."
            yield failure(labels, problem, f"Add {QUEUE_LABEL}.", rule=RuleId.INFERENCE_NO_QUEUE)
        if not workload.priority_class:
            fix = f"Add {PRIORITY_LABEL}, with a class above training's."
            yield failure(labels, f"It has no {PRIORITY_LABEL}.", fix, rule=RuleId.INFERENCE_NO_PRIORITY)


def over_quota(setup: QueueSetup) -> Iterator[Finding]:
    for queue in (one for one in setup.inference_queues if setup.has_flavors(one)):
        for batch in [one for one in peak_of(setup, queue) if one.flavors is None][:1]:
            found = misfits(setup, queue, batch.workload.pod_sets)
            # What keeps even one pod from every flavor is the first cause.
            if all(one.rule == RuleId.OVER_QUOTA for one in found):
                yield from _peak(setup, queue, batch)


def _peak(setup: QueueSetup, queue: QuotaNode, left_out: Batch) -> Iterator[Finding]:
    """Of the pods that have no other flavors than those which were left out."""

    def usable(pods: PodSetResources, name: str) -> list[FlavorResource]:
        return [fr for fr in queue.rows if fr.resource == name and not clash(setup, queue, pods, fr.flavor)]

    sets = [(one.job, pods) for one in setup.serving(queue) for pods in one.pod_sets]
    found = partial(failure, rule=RuleId.INFERENCE_PEAK, stops=(("peak", queue), ("evicted", queue)))
    told = False
    for name in queue.resources:
        frs = usable(left_out.pods, name)
        each = [
            (job, needs_of(setup, queue, pods, pods.count).get(name, ZERO))
            for job, pods in sets
            if set(usable(pods, name)) <= set(frs)
        ]
        steady = sum((amount * (job.replicas or 0) for job, amount in each), ZERO)
        extra = sum((amount * job.surge for job, amount in each), ZERO)
        if not frs or (more := steady + extra - (quota := sum((queue.nominal[fr] for fr in frs), ZERO))) <= 0:
            continue
        rollout = f" ({spelled(extra, name)} of it for a rollout's extra pods)" if extra else ""
        problem = (
            f"Predictors in {queue.name} peak at {spelled(steady + extra, name)} {name}{rollout}, over its "
            f"quota of {spelled(quota, name)}: {listed(job.title for job, amount in each if amount)}."
        )
        fr = max(frs, key=lambda fr: queue.nominal[fr])
        moved = (
            "" if can_promise(setup, fr, more) else f", and take {spelled(more, name)} from another queue's"
        )
        other = "roll out with maxSurge: 0 and maxUnavailable: 1" if steady <= quota else "run fewer replicas"
        fix = f"Raise nominalQuota to {spelled(queue.nominal[fr] + more, name)}{moved}, or {other}."
        told = True
        yield found(queue.rows[fr].ref.at("nominalQuota"), problem, fix)
    if not told:
        flavors = listed(name for name in queue.flavors if not clash(setup, queue, left_out.pods, name))
        problem = (
            f"At their peak, {left_out.count} of the pods of {left_out.workload.title} do not fit the quota of the "
            f"flavors that they can use ({flavors})."
        )
        yield found(
            queue.spec.at("resourceGroups"), problem, "Raise nominalQuota there, or run fewer replicas."
        )


def flavor_resources_of(setup: QueueSetup, queue: QuotaNode, workload: Workload) -> set[FlavorResource]:
    charged = ((pods, fr) for pods in workload.pod_sets for fr in queue.rows if pods.charge.get(fr.resource))
    return {fr for pods, fr in charged if not clash(setup, queue, pods, fr.flavor)}


def rivals_of(setup: QueueSetup, queue: QuotaNode) -> list[Workload]:
    """The jobs that share a queue, and some of its quota, with inference."""
    wanted = {fr for workload in setup.serving(queue) for fr in flavor_resources_of(setup, queue, workload)}
    ranked = (one for one in setup.training(queue) if one.priority is not None)
    return [one for one in ranked if flavor_resources_of(setup, queue, one) & wanted]


def behind_training(setup: QueueSetup) -> Iterator[Finding]:
    """Where the two share one queue, only priority brings inference's quota back."""
    for queue in setup.inference_queues:
        ranked = [workload for workload in setup.serving(queue) if workload.priority is not None]
        if not (ranked and (rivals := rivals_of(setup, queue))):
            continue
        low = min(ranked, key=lambda one: one.priority or 0)
        high = max(rivals, key=lambda one: one.priority or 0)
        found = partial(
            failure, rule=RuleId.INFERENCE_BEHIND_TRAINING, stops=(("peak", queue), ("evicted", queue))
        )
        if queue.policy("withinClusterQueue") == "Never":
            problem = f"{high.title} shares this queue with {low.title}, and is never preempted for it."
            ref = queue.spec.at("preemption", "withinClusterQueue")
            yield found(ref, problem, "Set it to LowerPriority.", _NO_ROOM)
        elif (high.priority or 0) >= (low.priority or 0):
            ref = low.priority_class[1] if low.priority_class else low.job.obj.at("metadata", "labels")
            problem = (
                f"Its priority of {low.priority} is not above the {high.priority} of {high.title}, which "
                f"shares {queue.name}."
            )
            yield found(ref, problem, "Give inference the higher priority.", _NO_ROOM)
