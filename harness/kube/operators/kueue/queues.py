"""Queues, flavors and priorities of a case's own, so that nothing of anybody else's can be preempted."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from functools import partial
from typing import Literal

from harness.core.capabilities import Need
from harness.core.cases.footprint import declares
from harness.core.errors import Missing, Skip
from harness.core.support.nested import dig
from harness.kube.inventory.amounts import amount_of, spelled
from harness.kube.objects import Object, condition, name_of
from harness.kube.operators.kueue.blockers import is_managed, work_of
from harness.kube.operators.kueue.facts import KueueFacts
from harness.kube.operators.kueue.names import PRIORITY_LABEL, QUEUE_LABEL
from harness.kube.operators.kueue.quota import per_accelerator, plentiful
from harness.kube.pods.cluster import Cluster
from harness.kube.pods.queued_job import QueuedJob
from harness.kube.pods.spec import Program, as_template


def _each(cluster: Cluster, unit: Mapping[str, str]) -> dict[str, Decimal]:
    torch = Need.TORCH in cluster.case.spec.needs
    return per_accelerator(unit, cluster.facts.of(KueueFacts), torch=torch)


class Queue:
    """A ClusterQueue and its LocalQueue, which have one `name`. `unit` is what a pod asks for to get one
    accelerator.
    """

    def __init__(
        self, cluster: Cluster, name: str, unit: Mapping[str, str], obj: Object | None = None
    ) -> None:
        self.name = name
        self.unit = unit
        self._cluster = cluster
        self._obj = obj or {}

    def labels(self, priority: int | None = None) -> dict[str, str]:
        """The labels that put a job in this queue, with a WorkloadPriorityClass of the case's own if
        `priority` is given.
        """
        cluster = self._cluster
        if priority is None:
            return {QUEUE_LABEL: self.name}
        make = partial(cluster.apply, "workload-priority-class", "priority", value=priority)
        return {QUEUE_LABEL: self.name, PRIORITY_LABEL: name_of(cluster.once(f"priority {priority}", make))}

    def occupy(self, part: str = "preemptor", priority: int | None = None) -> QueuedJob:
        """Create a Job that holds one accelerator until it is released, without waiting.

        It prefers the node that training is on, which has the image and the accelerator being freed.
        """
        cluster, name = self._cluster, self._cluster.name(part)
        # It may be released as it starts, and process 1 ignores a SIGTERM for which it has no handler yet.
        program = Program(accelerator=self.unit, near_training=True, pod_spec={"shareProcessNamespace": True})
        pod = as_template(cluster.pod_manifest(name, program))
        job = cluster.create(cluster.render("job", name, extra_labels=self.labels(priority), pod=pod))
        return QueuedJob(cluster, job)

    def wait_using(self, accelerators: int, *, borrowed: int | None = None) -> dict[str, str]:
        """Wait until Kueue counts exactly so many accelerators here, of which `borrowed` from the cohort.
        Returns the amount of each resource.
        """
        cluster = self._cluster
        each = _each(cluster, self.unit)
        expected = {"total": accelerators} | ({} if borrowed is None else {"borrowed": borrowed})
        wanted = {
            field: {name: spelled(one * n) for name, one in each.items()} for field, n in expected.items()
        }
        cluster.watch_ours("ClusterQueue")

        def used(field: str, resource: str) -> str:
            usage = dig(
                cluster.current("ClusterQueue", self.name), "status", "flavorsReservation", default=[]
            )
            rows = [row for flavor in usage for row in flavor["resources"] if row["name"] == resource]
            return spelled(sum((amount_of(row.get(field, 0)) for row in rows), Decimal()))

        def counted() -> dict[str, dict[str, str]]:
            return {field: {name: used(field, name) for name in each} for field in wanted}

        what = f"queue {cluster.part_of(self.name)} to count {wanted}"
        cluster.wait(what, lambda: counted() == wanted, "admit", lambda: str(counted()))
        return wanted["total"]

    def uncounted(self) -> list[str]:
        """The resources in `unit` that Kueue's configuration leaves out of quota."""
        kueue = self._cluster.facts.of(KueueFacts)
        return [name for name, amount in self.unit.items() if not kueue.charged({name: amount})]

    def wait_empty(self) -> None:
        """Wait until no Workload holds its quota or waits for it. A queue that the target lends is not waited
        for.
        """

        def empty(queue: Object) -> bool:
            return not any(dig(queue, "status", key) for key in ("reservingWorkloads", "pendingWorkloads"))

        if self._obj:  # an existing queue holds other people's work too
            what = f"queue {self._cluster.part_of(self.name)} to empty"
            self._cluster.wait_for(self._obj, what, empty, "evict")


@declares(prefers=[Need.KUEUE], creates=["ResourceFlavor", "ClusterQueue", "LocalQueue"])
@declares(when=["make", "owner_and_borrower", "on_two_pools"], needs=[Need.KUEUE, Need.OWN_QUEUES])
@declares(when=["occupy"], needs=[Need.PODS], creates=["ConfigMap", "Job"])
@declares(when=["priority"], creates=["WorkloadPriorityClass"])
class Queues:
    """Makes Kueue queues of the case's own, so that nobody else's work can be preempted."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.facts = cluster.facts.of(KueueFacts)

    def flavor(self, node_labels: Mapping[str, str] | None = None) -> str:
        """Create a ResourceFlavor for the nodes with these labels, and return its name."""
        return name_of(self._cluster.apply("resource-flavor", "flavor", node_labels=node_labels))

    def make(
        self,
        part: str,
        accelerators: int | Mapping[str, int],
        *,
        cohort: bool = False,
        borrow: int | None = None,
        reclaim: Literal["Never", "LowerPriority", "Any"] = "Never",
        within: Literal["Never", "LowerPriority", "LowerOrNewerEqualPriority"] = "Never",
        unit: Mapping[str, str] | None = None,
    ) -> Queue:
        """Create a queue whose name ends in `part`, and wait until it is active.

        `accelerators` is its nominal quota, or that quota by `flavor`; CPU and memory are plentiful. With
        `cohort` it joins the case's one cohort, and `borrow` is its borrowing limit. `reclaim` and `within`
        are its policies `reclaimWithinCohort` and `withinClusterQueue`. `unit` is the resources of one
        accelerator, if not the target's.
        """
        cluster, unit = self._cluster, unit or self._cluster.accelerator
        self._refuse_to_block()
        each = _each(cluster, unit)
        plenty = plentiful(unit, each, self.facts)

        def resources(nominal: int) -> Sequence[Object]:
            rows = [(name, amount, "0") for name, amount in plenty.items()]
            rows += [
                (name, spelled(one * nominal), spelled(one * (borrow or 0))) for name, one in each.items()
            ]
            return [
                {"name": name, "nominalQuota": quota} | ({} if borrow is None else {"borrowingLimit": limit})
                for name, quota, limit in rows
            ]

        if isinstance(accelerators, int):
            accelerators = {cluster.once("flavor", self.flavor): accelerators}
        queue = cluster.apply(
            "cluster-queue",
            part,
            cohort=f"{cluster.run_name}-{cluster.case_tag}" if cohort else None,
            reclaim=reclaim,
            within=within,
            covered=[*plenty, *each],
            flavors={flavor: resources(nominal) for flavor, nominal in accelerators.items()},
        )
        local = cluster.create(cluster.render("local-queue", name_of(queue)))
        cluster.wait_for(local, f"Kueue to activate queue {part}", lambda seen: condition(seen, "Active"))
        return Queue(cluster, name_of(queue), unit, queue)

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
        where Kueue is absent, or cannot safely queue that work.
        """
        cluster, facts = self._cluster, self.facts
        work = work_of(cluster.case.spec, cluster.routes)
        managed = all(is_managed(kind, cluster.routes, facts.config) for kind in work)
        usable = cluster.case.has(Need.KUEUE) and managed and not (facts.left_out or facts.would_block)
        return self._roomy("queue") if usable else None

    def for_helpers(self) -> Queue:
        # For work that the case did not queue itself, where the site demands a queue. It is not the queue of
        # `any`, which a case may expect to empty while its helpers still run.
        return self._roomy("helpers")

    def on_two_pools(self) -> tuple[Queue, Queue, list[dict[str, str]]]:
        """An owner and a borrower that has a second pool of nodes to fall back on, and the labels of both
        pools. It needs `Need.TWO_POOLS`.
        """
        pools = self._cluster.facts.pools
        first, second = (self.flavor(labels) for labels in pools)
        owner = self.make("inference", {first: 1}, cohort=True, borrow=0, reclaim="Any")
        return owner, self.make("borrower", {first: 0, second: 1}, cohort=True), pools

    def _roomy(self, part: str) -> Queue:
        cluster = self._cluster
        self._refuse_to_block()
        if cluster.settings.queues:
            return Queue(cluster, cluster.settings.queues.training, cluster.accelerator)
        return cluster.once(f"roomy {part}", lambda: self.make(part, max(8, cluster.most_accelerators)))

    def _refuse_to_block(self) -> None:
        if stall := self.facts.would_block:
            raise Skip(Missing.UNSAFE, *stall)
