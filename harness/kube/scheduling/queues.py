"""The fixture `queues`."""

from collections.abc import Mapping

from harness.core import registry
from harness.core.capabilities import Need
from harness.core.cases.footprint import declares
from harness.kube.pods.cluster import Cluster
from harness.kube.pods.queued_job import QueuedJob
from harness.kube.scheduling.scheduler import Queue, Reclaim, Scheduler, Share, Within


def scheduler_of(cluster: Cluster) -> Scheduler:
    def make() -> Scheduler:
        scheduler: Scheduler = registry.load(registry.SCHEDULERS, cluster.settings.scheduler)(cluster)
        cluster.queueing.parts.insert(0, scheduler)
        return scheduler

    return cluster.once("scheduler", make)


@declares(when=["occupy"], needs=[Need.PODS], creates=["ConfigMap", "Job"])
@declares(
    when=["flavor", "on_two_pools", "pods_ready_seconds", "uncounted", "suspending"], needs=[Need.KUEUE]
)
class Queues:
    """Makes queues of the case's own on the target's scheduler, so that nobody else's work can be preempted."""

    takes_scheduler = True

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._scheduler = scheduler_of(cluster)

    def make(
        self,
        part: str,
        accelerators: int | Mapping[str, int],
        *,
        cohort: bool = False,
        borrow: int | None = None,
        reclaim: Reclaim = "Never",
        within: Within = "Never",
        unit: Mapping[str, str] | None = None,
    ) -> Queue:
        """Create a queue whose name ends in `part`, and wait until it is active.

        `accelerators` is the quota that it owns, or that quota by `flavor`; CPU and memory are plentiful. With
        `cohort` it lends and borrows among the case's other such queues, and `borrow` is the most that it may
        borrow. `reclaim` says from whom it takes back what it lent, and `within` which of its own jobs another
        may preempt. `unit` is the resources of one accelerator, if not the target's.
        """
        share = Share(accelerators, unit or self._cluster.accelerator, cohort, borrow, reclaim, within)
        return self._scheduler.make(part, share)

    def owner_and_borrower(
        self, accelerators: int = 1, unit: Mapping[str, str] | None = None
    ) -> tuple[Queue, Queue]:
        """Two queues in a cohort. The first owns the accelerators, borrows nothing and reclaims; the second
        owns none, and borrows.
        """
        inference = self.make("inference", accelerators, cohort=True, borrow=0, reclaim="Any", unit=unit)
        return inference, self.make("borrower", 0, cohort=True, unit=unit)

    def any(self) -> Queue | None:
        """A queue with room for all of the case's work: the one that the target lends, or a new one. None
        where that work needs none, or cannot safely be queued.
        """
        return self._scheduler.any()

    def suspending(self) -> Queue | None:
        """Like `any`, for a case about the way in which Kueue suspends a job and starts it. It skips elsewhere."""
        return self.any()

    def first_to_go(self, *jobs: QueuedJob) -> tuple[QueuedJob, list[QueuedJob]]:
        """Of one queue's jobs, given the lowest priority first: the one that a reclaim takes, and the others.
        Kueue must take the first, and Volcano may take any.
        """
        taken = self._scheduler.first_to_go(jobs)
        return taken, [job for job in jobs if job is not taken]

    def flavor(self, node_labels: Mapping[str, str] | None = None) -> str:
        """Create a ResourceFlavor for the nodes with these labels, and return its name."""
        return self._scheduler.flavor(node_labels)

    def on_two_pools(self) -> tuple[Queue, Queue, list[dict[str, str]]]:
        """An owner and a borrower that has a second pool of nodes to fall back on, and the labels of both
        pools. It needs `Need.TWO_POOLS`.
        """
        pools = self._cluster.facts.pools
        first, second = (self.flavor(labels) for labels in pools)
        owner = self.make("inference", {first: 1}, cohort=True, borrow=0, reclaim="Any")
        return owner, self.make("borrower", {first: 0, second: 1}, cohort=True), pools

    def pods_ready_seconds(self) -> float:
        """How long a job that does not start may keep its quota. It needs `Need.PODS_READY_TIMEOUT`."""
        return self._scheduler.pods_ready_seconds()
