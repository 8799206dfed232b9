"""The rule on whether each job can ever be admitted."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from harness.core.support.documents import closest
from harness.kube.inventory.amounts import is_device, spelled
from harness.kube.inventory.jobs import PodSet
from harness.kube.operators.kueue.names import QUEUE_LABEL
from harness.queues.findings import Finding, Level, failure_if, listed, unchecked, warning
from harness.queues.model import kinds
from harness.queues.model.assignment import Assignment, assignment_of
from harness.queues.model.fit import misfits, room_for
from harness.queues.model.flavors import Misfit
from harness.queues.model.quota import QuotaNode
from harness.queues.model.setup import QueueSetup, Workload
from harness.queues.model.shortfall import MUST_SHRINK
from harness.queues.rule_ids import RuleId


def never_admitted(setup: QueueSetup) -> Iterator[Finding]:
    yield from stuck_in_a_queue(setup)
    for workload in unpaired(setup):
        yield from _in_any_queue(setup, workload)


def stuck_in_a_queue(setup: QueueSetup) -> Iterator[Finding]:
    for job in (job for job in setup.idle if job.serves or job.label(QUEUE_LABEL)):
        yield unchecked(f"Whether {job.title} would be admitted", job.idle, job.obj.at())
    for workload in setup.workloads:
        if setup.is_left_alone(workload):
            continue
        if workload.queue or workload.queue_label or workload.job.serves or workload.job.opaque:
            yield from workload.not_judged()
        if queue := workload.queue:
            yield from _invalid(setup, workload)
            yield from _in_queue(setup, workload, queue) if _can_be_asked(setup, workload) else ()


def _can_be_asked(setup: QueueSetup, workload: Workload) -> bool:
    """Otherwise another finding has the first cause."""
    queue = workload.queue
    sound = queue and not queue.in_cycle and setup.has_flavors(queue) and setup.knows_cohort_of(queue)
    return bool(
        sound and workload.pod_sets and not workload.claims.flaw and not setup.is_left_alone(workload)
    )


def admitted(setup: QueueSetup) -> Iterator[tuple[Workload, Assignment]]:
    """The work for which flavors are found."""
    for workload in (one for one in setup.workloads if _can_be_asked(setup, one)):
        if (assignment := setup.once(assignment_of, workload)).given:
            yield workload, assignment


def unpaired(setup: QueueSetup) -> list[Workload]:
    """The templates that no label, job or target ties to a queue."""
    used = {workload.job.uses for workload in setup.workloads if workload.queue}
    unlabelled = (one for one in setup.users[None] if not one.queue_label)
    return [one for one in unlabelled if one.job.is_template and one.job.obj not in used]


def candidates(setup: QueueSetup, workload: Workload) -> list[QuotaNode]:
    """The queues that a job of an unpaired template could be meant for. Inference's come last."""

    def is_reached(queue: QuotaNode) -> bool:
        homes = [local.namespace for local in setup.local_queues[queue.name]]
        return queue.spec.at("namespaceSelector").value is not None and workload.namespace in ("", *homes)

    reached = [queue for queue in setup.queues.values() if setup.is_active(queue) and is_reached(queue)]
    return [queue for queue in reached if queue not in setup.inference_queues] or reached


def level_of(setup: QueueSetup, workload: Workload) -> Level:
    """On a cluster, a job that somebody made too large is no fault of the queues."""
    job = workload.job
    if (
        setup.inventory.from_files
        or job.is_template
        or job.serves
        or job.owner != "Pod"
        or not job.chose_its_size
    ):
        return Level.FAILURE
    if job.uses and workload.queue and job.obj.kind != kinds.WORKLOAD:
        return failure_if(
            any(misfits(setup, workload.queue, [replace(pods, count=1)]) for pods in workload.pod_sets)
        )
    return Level.WARNING


def fix_for(words: str) -> str:
    """For a refusal of Kueue's that no rule explains."""
    if found := re.search(r"insufficient quota for (\S+) in flavor ([^\s,]+)", words):
        return f"Ask for less {found[1]}, or raise its queue's quota of it in flavor {found[2]}."
    if found := re.search(r"resource (\S+) unavailable", words):
        return f"Ask for no {found[1]}, or give its queue a quota of it."
    return "Change what Kueue names, in the job or in its queue."


def subject_of(workload: Workload, pods: PodSet | None) -> str:
    """What a sentence on one of its sets of pods begins with."""
    return f"Its pod set {pods.name}" if pods and len(workload.pod_sets) > 1 else "It"


def _invalid(setup: QueueSetup, workload: Workload) -> Iterator[Finding]:
    job, never = workload.job, f"{workload.title} is never admitted"
    finding = partial(Finding, level_of(setup, workload), stops=(("invalid", workload),), about=job.obj)
    for flaw, rule in (
        (workload.claims.flaw, RuleId.UNMAPPED_CLAIM),
        (job.incomplete, RuleId.INCOMPLETE_POD_GROUP),
    ):
        yield from [finding(flaw.ref, f"{never}. {flaw.problem}.", flaw.fix, rule=rule)] if flaw else []
    if len(workload.pod_sets) > (most := kinds.most_pod_sets(setup.release.kueue)):
        problem = f"{never}. It has {len(workload.pod_sets)} sets of pods, and a Workload may have {most}."
        yield finding(job.obj.at("spec"), problem, f"Merge them into {most} or fewer.", rule=RuleId.REFUSED)
    for pods in workload.pod_sets:
        requests = workload.requests_of(pods, setup.inventory)
        for name, asked, limit in requests.over_own_limits():
            problem = f"{never}. A container requests {asked} {name}, and its limit is {limit}."
            fix, words = f"Give it a limit of {asked} or more.", "requests must not exceed its limits"
            yield finding(pods.field_of(name), problem, fix, words, rule=RuleId.LIMIT_RANGE)
        for ref, name, amount in requests.out_of_range():
            some, is_most = spelled(amount, name), ref.key[-2] == "max"
            fix = f"{'Raise' if is_most else 'Lower'} it to {some}, or change the pod's resources."
            words, size = "didn't satisfy LimitRange constraints", amount if is_most else -amount
            yield finding(
                ref, f"{never} with {some} {name}.", fix, words, rule=RuleId.LIMIT_RANGE, cause=ref, size=size
            )


def _in_queue(setup: QueueSetup, workload: Workload, queue: QuotaNode) -> Iterator[Finding]:
    job, assignment = workload.job, setup.once(assignment_of, workload)
    yield from _as_findings(setup, workload, queue, assignment.misfits, level_of(setup, workload))
    if doubt := assignment.doubt:
        blocks = doubt.real_programs_know and setup.inventory.from_files and not job.is_template
        why = doubt.why + " Run the check without --static." * blocks
        found = unchecked(
            f"Whether {workload.title} is admitted", why, job.obj.at(), blocking=blocks, stops=(workload,)
        )
        yield found if blocks else replace(found, cause=why)
    if assignment.misfits or job.is_template:
        return
    if not (workload.gaps or any(flavors for _, flavors in assignment.given)) and not any(
        one.on_node for one in workload.pod_sets
    ):
        problem = (
            f"{workload.title} requests nothing, so it gets no flavor and no node selector, and no quota "
            "counts it."
        )
        ref = workload.pod_sets[0].ref.at("containers", 0, "resources")
        yield warning(
            ref,
            problem,
            "Give its containers requests.",
            rule=RuleId.NO_REQUESTS,
            about=job.obj,
            general=True,
        )
    if flaw := job.stalled_rollout:
        yield warning(flaw.ref, flaw.problem, flaw.fix, rule=RuleId.NO_ROOM_FOR_ROLLOUT)
    if job.replicas and job.replicas_field and not setup.is_inference(workload):
        yield from _replicas(setup, workload, queue)


def _replicas(setup: QueueSetup, workload: Workload, queue: QuotaNode) -> Iterator[Finding]:
    job, most = workload.job, room_for(setup, queue, workload.pod_sets)
    assert job.replicas
    if most < job.replicas:
        # An autoscaler's ceiling may be meant never to be reached.
        level = level_of(setup, workload) if most < (job.fewest_replicas or job.replicas) else Level.WARNING
        problem = (
            f"{queue.name} can never admit more than {most} of the {job.replicas} replicas of {job.title}."
        )
        fix = f"Lower it to {most}, or raise the queue's quota."
        yield Finding(level, job.replicas_field, problem, fix, rule=RuleId.REPLICAS_OVER_QUOTA, about=job.obj)
    elif most == job.replicas and job.surge:
        problem = (
            f"Its replicas take all that {queue.name} can have, so a rollout's extra one waits for quota."
        )
        fix = "Roll out with maxSurge: 0 and maxUnavailable: 1, or raise the quota."
        yield warning(job.replicas_field, problem, fix, rule=RuleId.NO_ROOM_FOR_ROLLOUT, about=job.obj)


def _in_any_queue(setup: QueueSetup, workload: Workload) -> Iterator[Finding]:
    found = {queue: misfits(setup, queue, workload.pod_sets) for queue in candidates(setup, workload)}
    short = {queue: why for queue, why in found.items() if {one.rule for one in why} == {RuleId.OVER_QUOTA}}
    if not found:
        why_not = "No active queue is within its reach."
        yield unchecked(f"Whether a job of {workload.title} is admitted", why_not, workload.job.obj.at())
    elif all(found.values()):
        queue, why = min((short or found).items(), key=lambda pair: len(pair[1]))
        for one in _as_findings(setup, workload, queue, why, Level.FAILURE):
            others = " No other queue admits it." if len(found) > 1 and one.level == Level.FAILURE else ""
            yield replace(one, problem=one.problem + others)
    elif short and any(is_device(name) for pods in workload.pod_sets for name in pods.charge):
        admitting = listed(queue.name for queue, why in found.items() if not why)
        problem = (
            f"A job of it is admitted in {admitting}, and never in {listed(queue.name for queue in short)}."
        )
        fix = f"Label it {QUEUE_LABEL} to have it judged in its own queue."
        yield warning(workload.job.obj.at(), problem, fix, rule=RuleId.RUNTIME_FITS_SOME_QUEUES)


def _as_findings(
    setup: QueueSetup, workload: Workload, queue: QuotaNode, found: Sequence[Misfit], level: Level
) -> Iterator[Finding]:
    is_strict = queue.spec.at("queueingStrategy").value == "StrictFIFO"
    blocks = " Under StrictFIFO it also holds up all behind it." if is_strict else ""
    # Of a job that must be made smaller, more quota of anything else is poor advice.
    if too_large := [one for one in found if one.fix.startswith(MUST_SHRINK)]:
        found = [one for one in found if one in too_large or one.rule != RuleId.OVER_QUOTA]
    for one in found:
        if one.uncovered and _may_be_transformed(setup, queue, one.uncovered):
            why = (
                "The queue keeps quota in names that no pod asks for, and Kueue's Configuration, which may "
                f"turn {one.uncovered} into them, is not among the files."
            )
            yield unchecked(f"Whether {workload.title} is admitted", why, one.ref, stops=(workload,))
            continue
        problem = (
            f"{workload.title} is never admitted. {subject_of(workload, one.pods)} {one.problem}.{blocks}"
        )
        yield Finding(
            *(level, one.ref, problem, one.fix, one.words),
            rule=one.rule,
            stops=(workload,),
            about=workload.job.obj,
            # One cohort's name may starve a queue of every resource.
            cause=(one.ref, one.uncovered),
            size=one.size,
            # More quota for one pod would still leave too little for the peak.
            general=one.rule == RuleId.OVER_QUOTA and setup.is_inference(workload),
        )


def _requested(setup: QueueSetup) -> set[str]:
    return {name for workload in setup.workloads for pods in workload.pod_sets for name in pods.requests}


def _may_be_transformed(setup: QueueSetup, queue: QuotaNode, resource: str) -> bool:
    if setup.settings.obj or not is_device(resource):
        return False
    devices = filter(is_device, queue.resources)
    unasked = [
        name for name in devices if name not in setup.once(_requested) and not name.endswith(("/gpu", "/tpu"))
    ]
    return bool(unasked) and not closest(resource, unasked, 0.9)
