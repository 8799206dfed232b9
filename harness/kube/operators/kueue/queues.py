"""Queues, flavors and priorities of a case's own, so that nothing of anybody else's can be preempted."""

from collections.abc import Mapping, Sequence
from decimal import Decimal

from harness.core.capabilities import Need
from harness.core.cases.footprint import declares
from harness.core.errors import Missing, Skip
from harness.core.support.nested import dig
from harness.kube.objects import Object, condition, name_of, plain, quantity
from harness.kube.operators.kueue.blockers import is_managed, work_of
from harness.kube.operators.kueue.config import charged
from harness.kube.operators.kueue.facts import KueueFacts
from harness.kube.operators.kueue.names import PRIORITY_LABEL, QUEUE_LABEL
from harness.kube.operators.kueue.quota import per_accelerator, plentiful
from harness.kube.pods.cluster import Cluster
from harness.kube.pods.queued_job import QueuedJob
from harness.kube.pods.spec import Program, as_template


def _each(cluster: Cluster, unit: Mapping[str, str]) -> dict[str, Decimal]:
    return per_accelerator(
        unit, cluster.facts.of(KueueFacts).config, torch=Need.TORCH in cluster.case.spec.needs
    )


class Queue:
    """A ClusterQueue and the LocalQueue of the same name."""

    def __init__(
        self, cluster: Cluster, name: str, unit: Mapping[str, str], obj: Object | None = None
    ) -> None:
        self.name = name
        self.unit = unit  # what a pod asks for to get one accelerator
        self._cluster = cluster
        self._obj = obj or {}

    def labels(self, priority: int | None = None) -> dict[str, str]:
        cluster = self._cluster
        if priority is None:
            return {QUEUE_LABEL: self.name}
        made = cluster.once(
            f"priority {priority}",
            lambda: cluster.apply("workload-priority-class", "priority", value=priority),
        )
        return {QUEUE_LABEL: self.name, PRIORITY_LABEL: name_of(made)}

    def occupy(self, part: str = "preemptor", priority: int | None = None) -> QueuedJob:
        """A Job that holds one accelerator until it is released.

        It prefers the node that training is on, which has the image and the accelerator being freed.
        """
        cluster, name = self._cluster, self._cluster.name(part)
        pod = as_template(cluster.pod_manifest(name, Program(accelerator=self.unit, near_training=True)))
        job = cluster.create(cluster.render("job", name, extra_labels=self.labels(priority), pod=pod))
        return QueuedJob(cluster, job)

    def wait_using(self, accelerators: int, *, borrowed: int | None = None) -> dict[str, str]:
        """Wait until Kueue counts exactly this much of every resource in an accelerator. Returns the count."""
        cluster = self._cluster
        each = _each(cluster, self.unit)
        expected = {"total": accelerators} | ({} if borrowed is None else {"borrowed": borrowed})
        wanted = {
            field: {name: plain(one * count) for name, one in each.items()}
            for field, count in expected.items()
        }
        cluster.watch_ours("ClusterQueue")

        def counted() -> dict[str, dict[str, str]]:
            usage = dig(
                cluster.current("ClusterQueue", self.name), "status", "flavorsReservation", default=[]
            )
            rows = [row for flavor in usage for row in flavor["resources"]]
            return {
                field: {
                    name: plain(
                        sum((quantity(row.get(field, 0)) for row in rows if row["name"] == name), Decimal())
                    )
                    for name in each
                }
                for field in wanted
            }

        what = f"queue {cluster.part_of(self.name)} to count {wanted}"
        cluster.observer.wait(
            what, lambda: counted() == wanted, cluster.deadline("admit"), lambda: str(counted())
        )
        return wanted["total"]

    def uncounted(self) -> list[str]:
        """The parts of an accelerator that Kueue's configuration leaves out of quota."""
        return [
            name
            for name in self.unit
            if not charged({name: self.unit[name]}, self._cluster.facts.of(KueueFacts).config)
        ]

    def wait_empty(self) -> None:
        """No Workload holds its quota or waits for it."""

        def empty(queue: Object) -> bool:
            return not any(dig(queue, "status", key) for key in ("reservingWorkloads", "pendingWorkloads"))

        if self._obj:  # an existing queue holds other people's work too
            self._cluster.wait_for(
                self._obj, f"queue {self._cluster.part_of(self.name)} to empty", empty, "evict"
            )


@declares(prefers=[Need.KUEUE], creates=["ResourceFlavor", "ClusterQueue", "LocalQueue"])
@declares(when=["make", "owner_and_borrower", "on_two_pools"], needs=[Need.KUEUE, Need.OWN_QUEUES])
@declares(when=["occupy"], needs=[Need.PODS], creates=["ConfigMap", "Job"])
@declares(when=["priority"], creates=["WorkloadPriorityClass"])
class Queues:
    """Kueue queues of the case's own."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.facts = cluster.facts.of(KueueFacts)

    def flavor(self, node_labels: Mapping[str, str] | None = None) -> str:
        return name_of(self._cluster.apply("resource-flavor", "flavor", node_labels=node_labels))

    def make(
        self,
        part: str,
        accelerators: int | Mapping[str, int],
        *,
        cohort: bool = False,
        borrow: int | None = None,
        reclaim: str = "Never",
        within: str = "Never",
        unit: Mapping[str, str] | None = None,
    ) -> Queue:
        """An active queue. `accelerators` is its nominal quota, by flavor if it has several, and
        `borrow` its borrowing limit. With `cohort` it joins the case's one cohort."""
        cluster, unit = self._cluster, unit or self._cluster.accelerator
        self._refuse_to_block()
        each = _each(cluster, unit)
        plenty = plentiful(unit, each, self.facts.config)

        def resources(nominal: int) -> Sequence[Object]:
            rows = [(name, amount, "0") for name, amount in plenty.items()]
            rows += [(name, plain(one * nominal), plain(one * (borrow or 0))) for name, one in each.items()]
            return [
                {"name": name, "nominalQuota": quota} | ({} if borrow is None else {"borrowingLimit": limit})
                for name, quota, limit in rows
            ]

        by_flavor = (
            {cluster.once("flavor", self.flavor): accelerators}
            if isinstance(accelerators, int)
            else accelerators
        )
        queue = cluster.apply(
            "cluster-queue",
            part,
            cohort=f"{cluster.run_name}-{cluster.holder}" if cohort else None,
            reclaim=reclaim,
            within=within,
            covered=[*plenty, *each],
            flavors={flavor: resources(nominal) for flavor, nominal in by_flavor.items()},
        )
        local = cluster.create(cluster.render("local-queue", name_of(queue)))
        cluster.wait_for(local, f"Kueue to activate queue {part}", lambda seen: condition(seen, "Active"))
        return Queue(cluster, name_of(queue), unit, queue)

    def owner_and_borrower(
        self, accelerators: int = 1, unit: Mapping[str, str] | None = None
    ) -> tuple[Queue, Queue]:
        """Inference owns the quota, borrows nothing and reclaims. Training owns none, and borrows."""
        inference = self.make("inference", accelerators, cohort=True, borrow=0, reclaim="Any", unit=unit)
        return inference, self.make("borrower", 0, cohort=True, unit=unit)

    def any(self) -> Queue | None:
        """A queue in which anything of this case is admitted, or None where its work cannot be queued."""
        cluster, facts = self._cluster, self.facts
        work = work_of(cluster.case.spec, cluster.routes)
        managed = all(is_managed(kind, cluster.routes, facts.config) for kind in work)
        usable = cluster.case.has(Need.KUEUE) and managed and not (facts.left_out or facts.would_block)
        return self._roomy("queue") if usable else None

    def for_helpers(self) -> Queue:
        """For work that the case did not queue itself, where the site demands a queue.

        It is not the queue of `any`, which a case may expect to empty while its helpers still run.
        """
        return self._roomy("helpers")

    def if_required(self) -> Queue | None:
        """That queue, if the site's settings are known to demand one."""
        return self.for_helpers() if self.facts.queue_required else None

    def on_two_pools(self) -> tuple[Queue, Queue, list[dict[str, str]]]:
        """Training borrows the owner's pool first, and has a second pool of its own to fall back on."""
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
