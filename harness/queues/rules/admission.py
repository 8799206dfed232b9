"""The rule on whether each shape can ever be admitted."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from harness.core.support.documents import closest
from harness.kube.inventory.amounts import is_device
from harness.kube.operators.kueue.names import QUEUE_LABEL
from harness.queues.findings import (
    Finding,
    Weight,
    failure_if,
    listed,
    unchecked,
)
from harness.queues.setup import kinds
from harness.queues.setup.fit import Misfit, misfits, room_for
from harness.queues.setup.model import Ask, Demand, QueueSetup
from harness.queues.setup.quota import Holder

MOST_POD_SETS = 8


def never_admitted(setup: QueueSetup) -> Iterator[Finding]:
    for demand in setup.demands:
        if demand.queue or demand.queue_label or demand.shape.serves or demand.shape.opaque:
            yield from demand.not_judged()
        if demand.queue and len(demand.asks) > MOST_POD_SETS:
            why = f"It has {len(demand.asks)} sets of pods, and before 0.18 a Workload may have {MOST_POD_SETS}."
            yield unchecked(f"Whether Kueue takes {demand.title}", why, demand.shape.item.at())
        if demand.queue:
            yield from _invalid(setup, demand)
            yield from _in_queue(setup, demand, demand.queue)
    for demand in unpaired(setup):
        yield from _in_any_queue(setup, demand)


def unpaired(setup: QueueSetup) -> list[Demand]:
    """The templates that no label, job or target ties to a queue."""
    used = {demand.shape.uses for demand in setup.demands if demand.queue}
    return [
        one
        for one in setup.users[None]
        if one.shape.is_template and not one.queue_label and one.shape.item not in used
    ]


def candidates(setup: QueueSetup, demand: Demand) -> list[Holder]:
    """The queues that a job of an unpaired template could be meant for. Inference's come last."""
    reached = [
        queue
        for queue in setup.queues.values()
        if setup.is_active(queue)
        and queue.spec.at("namespaceSelector").value is not None
        and (
            not demand.namespace
            or any(local.namespace == demand.namespace for local in setup.local_queues[queue.name])
        )
    ]
    return [queue for queue in reached if queue not in setup.inference_queues] or reached


def weight_of(setup: QueueSetup, demand: Demand) -> Weight:
    """On a cluster, a job that somebody made too large is no fault of the queues."""
    shape = demand.shape
    if setup.inventory.from_files or shape.is_template or shape.serves or shape.owner != "Pod":
        return Weight.FAILURE
    if shape.uses and demand.queue and shape.item.kind != kinds.WORKLOAD:
        return failure_if(any(misfits(setup, demand.queue, [_times(ask, 1)]) for ask in demand.asks))
    return Weight.WARNING


def _times(ask: Ask, count: int) -> Ask:
    return replace(ask, pods=replace(ask.pods, count=count))


def _invalid(setup: QueueSetup, demand: Demand) -> Iterator[Finding]:
    weight, stops = weight_of(setup, demand), (("invalid", demand),)
    for ask in demand.asks:
        requests = demand.requests_of(ask.pods, setup.inventory)
        for how in requests.over_own_limits():
            words = "requests must not exceed its limits"
            yield Finding(
                weight,
                ask.pods.spot.at("containers"),
                f"A container {how}.",
                "Raise the limit.",
                words,
                stops=stops,
            )
        for spot, amount in requests.out_of_range():
            problem, words = (
                f"{demand.title} is never admitted with {amount}.",
                "didn't satisfy LimitRange constraints",
            )
            yield Finding(
                weight, spot, problem, "Change this bound, or the pod's resources.", words, stops=stops
            )


def _in_queue(setup: QueueSetup, demand: Demand, queue: Holder) -> Iterator[Finding]:
    if queue.in_cycle:
        return
    found = misfits(setup, queue, demand.asks)
    yield from _as_findings(setup, demand, queue, found, weight_of(setup, demand))
    shape = demand.shape
    if not found and shape.replicas and demand not in setup.serving(queue):
        most = room_for(setup, queue, demand.asks[0])
        spot, fix = shape.replicas_spot or shape.item.at(), "Raise the queue's quota, or lower replicas."
        if most < shape.replicas:
            yield Finding(
                weight_of(setup, demand),
                spot,
                f"{queue.name} can never admit more than {most} of its {shape.replicas} pods.",
                fix,
            )
        elif most == shape.replicas and shape.surge:
            problem = (
                f"Its pods take all that {queue.name} can have, so a rollout's extra pod waits for quota."
            )
            yield Finding(
                Weight.WARNING, spot, problem, "Raise the quota, or set maxSurge: 0 and maxUnavailable: 1."
            )


def _in_any_queue(setup: QueueSetup, demand: Demand) -> Iterator[Finding]:
    found = {queue: misfits(setup, queue, demand.asks) for queue in candidates(setup, demand)}
    short = {
        queue: why
        for queue, why in found.items()
        if why and not any(one.uncovered or one.clash for one in why)
    }
    if not found:
        yield unchecked(
            f"Whether a job of {demand.title} is admitted",
            "No active queue is within its reach.",
            demand.shape.item.at(),
        )
    elif all(found.values()):
        queue, why = min((short or found).items(), key=lambda pair: len(pair[1]))
        for one in _as_findings(setup, demand, queue, why, Weight.FAILURE):
            yield (
                replace(one, problem=f"{one.problem} No other queue admits it.")
                if len(found) > 1 and one.stops
                else one
            )
    elif short and any(is_device(name) for ask in demand.asks for name in ask.charge):
        admitting = listed(queue.name for queue, why in found.items() if not why)
        problem = (
            f"A job of it is admitted in {admitting}, and never in {listed(queue.name for queue in short)}."
        )
        yield Finding(
            Weight.WARNING,
            demand.shape.item.at(),
            problem,
            f"Label it {QUEUE_LABEL} to have it judged in its own queue.",
        )


def _as_findings(
    setup: QueueSetup, demand: Demand, queue: Holder, found: Sequence[Misfit], weight: Weight
) -> Iterator[Finding]:
    blocks = (
        " Under StrictFIFO it also holds up all behind it."
        if queue.spec.at("queueingStrategy").value == "StrictFIFO"
        else ""
    )
    for one in found:
        if one.uncovered and _may_be_transformed(setup, queue, one.uncovered):
            why = (
                "The queue keeps quota in names that no pod asks for, and Kueue's Configuration, which may "
                f"turn {one.uncovered} into them, is not among the files."
            )
            yield replace(unchecked(f"Whether {demand.title} is admitted", why, one.spot), stops=(demand,))
        else:
            yield Finding(
                weight,
                one.spot,
                f"{demand.title} is never admitted. It {one.problem}.{blocks}",
                one.fix,
                one.words,
                stops=(demand,),
            )


def _may_be_transformed(setup: QueueSetup, queue: Holder, resource: str) -> bool:
    if setup.settings.item or not is_device(resource):
        return False
    asked = {name for demand in setup.demands for ask in demand.asks for name in ask.requests}
    unasked = [
        name
        for name in queue.resources
        if is_device(name) and name not in asked and not name.endswith(("/gpu", "/tpu"))
    ]
    return bool(unasked) and not closest(resource, unasked, 0.9)
