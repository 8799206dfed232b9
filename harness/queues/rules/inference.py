"""Rules on whether inference keeps, and gets back, what it needs."""

from collections.abc import Iterator

from harness.core.support.documents import nearest
from harness.kube.inventory.amounts import ZERO, spelled, summed
from harness.kube.operators.kueue.names import PRIORITY_LABEL, QUEUE_LABEL
from harness.queues.findings import Finding, failure, listed, unchecked, warning
from harness.queues.model import kinds
from harness.queues.model.fit import clash, misfits, needs_of, peak_of
from harness.queues.model.quota import FlavorResource, QuotaNode
from harness.queues.model.setup import QueueSetup, Workload
from harness.queues.rules.references import missing

_NO_ROOM = "insufficient unused quota"


def unprotected(setup: QueueSetup) -> Iterator[Finding]:
    for name in sorted(set(setup.named_inference) - setup.queues.keys()):
        fix = nearest(name, setup.queues, "Correct cluster.inference_queues.")
        yield failure(None, f"ClusterQueue {name} does not exist.", fix)
    if not setup.inference_queues and not setup.named_inference:
        how = "with --inference" if setup.inventory.from_files else "in cluster.inference_queues"
        yield unchecked("Inference queues", f"No model server uses a queue. Name them {how}.")
    for queue in (queue for queue in setup.inference_queues if queue.parent):
        lends = any(map(queue.lends, queue.rows))
        if lends and (policy := queue.policy("reclaimWithinCohort")) != "Any":
            problem = f"It serves inference and has reclaimWithinCohort: {policy}, so what it lends may not come back."
            ref = queue.spec.at("preemption", "reclaimWithinCohort")
            yield failure(ref, problem, "Set it to Any.", _NO_ROOM, stops=(("peak", queue),))
        for fr, row in queue.rows.items():
            if row.borrowing_limit != 0:
                problem = (
                    f"It serves inference and may borrow {fr.resource} of flavor {fr.flavor}, which the "
                    "lender can take back."
                )
                ref = row.ref.at("borrowingLimit")
                yield failure(ref, problem, "Set borrowingLimit: 0.", stops=(("evicted", queue),))
        ref = queue.spec.at("flavorFungibility", "whenCanPreempt")
        has_choice = any(len(group.flavors) > 1 for group in queue.groups)
        if lends and has_choice and ref.value in (None, "TryNextFlavor"):
            problem = "Inference takes another free flavor before it takes its first one back."
            yield warning(ref, problem, "Set MayStopSearch if the first flavor matters.")


def unqueued(setup: QueueSetup) -> Iterator[Finding]:
    for workload in (workload for workload in setup.workloads if workload.job.serves):
        labels, label = workload.job.obj.at("metadata", "labels"), workload.queue_label
        if label and not workload.local:
            yield missing(
                setup, kinds.LOCAL_QUEUE, label, "doesn't exist", workload, namespace=workload.namespace
            )
        elif not workload.local:
            problem = f"It names no existing queue in {QUEUE_LABEL}, so no quota is kept for it."
            yield failure(labels, problem, "Add the label.")
        if not workload.priority_class:
            yield failure(
                labels, f"It has no {PRIORITY_LABEL}.", "Add the label, with a class above training's."
            )


def over_quota(setup: QueueSetup) -> Iterator[Finding]:
    for queue in setup.inference_queues:
        serving = [workload for workload in setup.serving(queue) if workload.pod_sets]
        for workload in setup.serving(queue):
            yield from workload.not_judged()
            for one in misfits(setup, queue, workload.pod_sets):
                if (one.uncovered and setup.settings.obj) or one.clash:
                    problem = f"{workload.title} is never admitted. It {one.problem}."
                    yield failure(one.ref, problem, one.fix, one.words, stops=(workload,))
        left_out = [batch.workload for batch in peak_of(setup, queue) if batch.flavors is None]
        if left_out and not any(one.clash for one in misfits(setup, queue, left_out[0].pod_sets)):
            yield from _peak(setup, queue, serving, left_out[0])


def _peak(
    setup: QueueSetup, queue: QuotaNode, serving: list[Workload], left_out: Workload
) -> Iterator[Finding]:
    steady = summed(needs_of(setup, queue, one.pod_sets[0], one.job.replicas or 0) for one in serving)
    peak = summed([steady, *(needs_of(setup, queue, one.pod_sets[0], one.job.surge) for one in serving)])
    stops, who = (("peak", queue), ("evicted", queue)), listed(one.title for one in serving)
    over = False
    for name, amount in peak.items():
        rows = [row for fr, row in queue.rows.items() if fr.resource == name]
        if rows and amount > (quota := sum((row.nominal for row in rows), ZERO)):
            over, extra = True, amount - steady[name]
            rollout = f" ({spelled(extra, name)} of it for a rollout's extra pods)" if extra else ""
            problem = (
                f"Predictors in {queue.name} peak at {spelled(amount, name)} {name}{rollout}, over its "
                f"quota of {spelled(quota, name)}: {who}."
            )
            no_surge = "roll out with maxSurge: 0 and maxUnavailable: 1"
            other = no_surge if steady[name] <= quota else "run fewer replicas"
            fix = f"Raise nominalQuota to {spelled(rows[0].nominal + amount - quota, name)}, or {other}."
            yield failure(rows[0].ref.at("nominalQuota"), problem, fix, stops=stops)
    if not over:
        flavors = listed(fr.flavor for fr in queue.rows if not clash(setup, left_out.pod_sets[0], fr.flavor))
        problem = (
            f"At their peak, the pods of {left_out.title} do not fit the quota of the flavors that they can "
            f"use ({flavors})."
        )
        fix = "Raise nominalQuota there, or run fewer replicas."
        yield failure(queue.spec.at("resourceGroups"), problem, fix, stops=stops)


def flavor_resources_of(setup: QueueSetup, queue: QuotaNode, workload: Workload) -> set[FlavorResource]:
    charged = ((pods, fr) for pods in workload.pod_sets for fr in queue.rows if pods.charge.get(fr.resource))
    return {fr for pods, fr in charged if not clash(setup, pods, fr.flavor)}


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
        stops = (("peak", queue), ("evicted", queue))
        if queue.policy("withinClusterQueue") == "Never":
            problem = f"{high.title} shares this queue with {low.title}, and is never preempted for it."
            ref = queue.spec.at("preemption", "withinClusterQueue")
            yield failure(ref, problem, "Set it to LowerPriority.", _NO_ROOM, stops=stops)
        elif (high.priority or 0) >= (low.priority or 0):
            ref = low.priority_class[1] if low.priority_class else low.job.obj.at("metadata", "labels")
            problem = (
                f"Its priority of {low.priority} is not above the {high.priority} of {high.title}, which "
                f"shares {queue.name}."
            )
            yield failure(ref, problem, "Give inference the higher priority.", _NO_ROOM, stops=stops)
