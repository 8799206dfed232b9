"""What becomes of each job in an idle cohort, as the findings have it."""

from collections.abc import Iterable
from enum import StrEnum

from harness.queues.findings import Finding, Level
from harness.queues.model.kinds import SETUP_KINDS
from harness.queues.model.setup import QueueSetup, Workload


class Outcome(StrEnum):
    """Of one Workload: a pod of a Deployment, or a group of a LeaderWorkerSet."""

    ADMITTED = "admitted"  # it gets quota; whether an admission check then passes is not looked at
    UNSCHEDULABLE = "unschedulable"  # it is admitted, and its pods cannot all run
    NEVER = "never"  # the server refuses it, or nothing ever starts it
    UNQUEUED = "unqueued"  # Kueue leaves it alone
    UNSETTLED = "not settled"


def outcomes_of(setup: QueueSetup, findings: Iterable[Finding]) -> dict[Workload, Outcome]:
    """`findings` are those of the rules, before any is accepted."""
    stopped: set[object] = set()
    open_: set[object] = set()
    for one in findings:
        (open_ if one.level == Level.NOT_CHECKED else stopped).update(one.stops)
    # What the rules make of a refused object is not what the cluster would hold.
    in_part = not stopped.isdisjoint([setup.settings.obj, *setup.inventory.of(*SETUP_KINDS)])

    def outcome(workload: Workload) -> Outcome:
        left_alone = Outcome.NEVER if workload.job.suspended else Outcome.UNQUEUED
        in_order = [
            (workload.job.obj in stopped, Outcome.NEVER),
            (in_part or workload.job.uses in stopped, Outcome.UNSETTLED),
            (("unmanaged", workload) in stopped, left_alone),
            (("unmanaged", workload) in open_, Outcome.UNSETTLED),
            (workload in stopped or ("invalid", workload) in stopped, Outcome.NEVER),
            (not workload.is_queued, left_alone),
            (workload in open_ or not workload.queue, Outcome.UNSETTLED),
            (("unplaced", workload) in stopped, Outcome.UNSCHEDULABLE),
            (("unplaced", workload) in open_, Outcome.UNSETTLED),
        ]
        return next((one for holds, one in in_order if holds), Outcome.ADMITTED)

    return {workload: outcome(workload) for workload in setup.workloads if not workload.job.is_template}
