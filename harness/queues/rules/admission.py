"""The rule on whether each job can ever be admitted."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from harness.core.support.documents import closest
from harness.kube.inventory.amounts import is_device
from harness.kube.operators.kueue.names import QUEUE_LABEL
from harness.queues.findings import Finding, Level, failure_if, listed, unchecked, warning
from harness.queues.model import kinds
from harness.queues.model.fit import Misfit, misfits, room_for
from harness.queues.model.quota import QuotaNode
from harness.queues.model.setup import QueueSetup, Workload

MOST_POD_SETS = 8


def never_admitted(setup: QueueSetup) -> Iterator[Finding]:
    for workload in setup.workloads:
        if workload.queue or workload.queue_label or workload.job.serves or workload.job.opaque:
            yield from workload.not_judged()
        if workload.queue and len(workload.pod_sets) > MOST_POD_SETS:
            why = f"It has {len(workload.pod_sets)} sets of pods, and before 0.18 a Workload may have {MOST_POD_SETS}."
            yield unchecked(f"Whether Kueue takes {workload.title}", why, workload.job.obj.at())
        if workload.queue:
            yield from _invalid(setup, workload)
            yield from _in_queue(setup, workload, workload.queue)
    for workload in unpaired(setup):
        yield from _in_any_queue(setup, workload)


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
    if setup.inventory.from_files or job.is_template or job.serves or job.owner != "Pod":
        return Level.FAILURE
    if job.uses and workload.queue and job.obj.kind != kinds.WORKLOAD:
        return failure_if(
            any(misfits(setup, workload.queue, [replace(pods, count=1)]) for pods in workload.pod_sets)
        )
    return Level.WARNING


def _invalid(setup: QueueSetup, workload: Workload) -> Iterator[Finding]:
    finding = partial(Finding, level_of(setup, workload), stops=(("invalid", workload),))
    for pods in workload.pod_sets:
        requests = workload.requests_of(pods, setup.inventory)
        for how in requests.over_own_limits():
            words = "requests must not exceed its limits"
            yield finding(pods.ref.at("containers"), f"A container {how}.", "Raise the limit.", words)
        for ref, amount in requests.out_of_range():
            problem = f"{workload.title} is never admitted with {amount}."
            words = "didn't satisfy LimitRange constraints"
            yield finding(ref, problem, "Change this bound, or the pod's resources.", words)


def _in_queue(setup: QueueSetup, workload: Workload, queue: QuotaNode) -> Iterator[Finding]:
    if queue.in_cycle:
        return
    found = misfits(setup, queue, workload.pod_sets)
    yield from _as_findings(setup, workload, queue, found, level_of(setup, workload))
    job = workload.job
    if not found and job.replicas and workload not in setup.serving(queue):
        most = room_for(setup, queue, workload.pod_sets[0])
        ref, fix = job.replicas_field or job.obj.at(), "Raise the queue's quota, or lower replicas."
        if most < job.replicas:
            problem = f"{queue.name} can never admit more than {most} of its {job.replicas} pods."
            yield Finding(level_of(setup, workload), ref, problem, fix)
        elif most == job.replicas and job.surge:
            problem = (
                f"Its pods take all that {queue.name} can have, so a rollout's extra pod waits for quota."
            )
            yield warning(ref, problem, "Raise the quota, or set maxSurge: 0 and maxUnavailable: 1.")


def _in_any_queue(setup: QueueSetup, workload: Workload) -> Iterator[Finding]:
    found = {queue: misfits(setup, queue, workload.pod_sets) for queue in candidates(setup, workload)}
    covering = (queue for queue, why in found.items() if not any(one.uncovered or one.clash for one in why))
    short = {queue: found[queue] for queue in covering if found[queue]}
    if not found:
        why_not = "No active queue is within its reach."
        yield unchecked(f"Whether a job of {workload.title} is admitted", why_not, workload.job.obj.at())
    elif all(found.values()):
        queue, why = min((short or found).items(), key=lambda pair: len(pair[1]))
        for one in _as_findings(setup, workload, queue, why, Level.FAILURE):
            others = " No other queue admits it." if len(found) > 1 and one.stops else ""
            yield replace(one, problem=one.problem + others)
    elif short and any(is_device(name) for pods in workload.pod_sets for name in pods.charge):
        admitting = listed(queue.name for queue, why in found.items() if not why)
        refusing = listed(queue.name for queue in short)
        problem = f"A job of it is admitted in {admitting}, and never in {refusing}."
        fix = f"Label it {QUEUE_LABEL} to have it judged in its own queue."
        yield warning(workload.job.obj.at(), problem, fix)


def _as_findings(
    setup: QueueSetup, workload: Workload, queue: QuotaNode, found: Sequence[Misfit], level: Level
) -> Iterator[Finding]:
    is_strict = queue.spec.at("queueingStrategy").value == "StrictFIFO"
    blocks = " Under StrictFIFO it also holds up all behind it." if is_strict else ""
    for one in found:
        if one.uncovered and _may_be_transformed(setup, queue, one.uncovered):
            why = (
                "The queue keeps quota in names that no pod asks for, and Kueue's Configuration, which may "
                f"turn {one.uncovered} into them, is not among the files."
            )
            yield replace(unchecked(f"Whether {workload.title} is admitted", why, one.ref), stops=(workload,))
        else:
            problem = f"{workload.title} is never admitted. It {one.problem}.{blocks}"
            yield Finding(level, one.ref, problem, one.fix, one.words, stops=(workload,))


def _may_be_transformed(setup: QueueSetup, queue: QuotaNode, resource: str) -> bool:
    if setup.settings.obj or not is_device(resource):
        return False
    asked = {name for workload in setup.workloads for pods in workload.pod_sets for name in pods.requests}
    devices = filter(is_device, queue.resources)
    unasked = [name for name in devices if name not in asked and not name.endswith(("/gpu", "/tpu"))]
    return bool(unasked) and not closest(resource, unasked, 0.9)
