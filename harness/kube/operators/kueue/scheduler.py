"""Queues, flavors and priorities of a case's own, so that nothing of anybody else's can be preempted."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from functools import partial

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
from harness.kube.scheduling.scheduler import Queue, Scheduler, Share


def _each(cluster: Cluster, unit: Mapping[str, str]) -> dict[str, Decimal]:
    torch = Need.TORCH in cluster.case.spec.needs
    return per_accelerator(unit, cluster.facts.of(KueueFacts), torch=torch)


class KueueQueue(Queue):
    """A ClusterQueue and its LocalQueue, which have one name."""

    def __init__(
        self, cluster: Cluster, name: str, unit: Mapping[str, str], obj: Object | None = None
    ) -> None:
        super().__init__(cluster, name, unit)
        self._obj = obj or {}

    def labels(self, priority: int | None = None) -> dict[str, str]:
        cluster = self._cluster
        if priority is None:
            return {QUEUE_LABEL: self.name}
        make = partial(cluster.apply, "workload-priority-class", "priority", value=priority)
        return {QUEUE_LABEL: self.name, PRIORITY_LABEL: name_of(cluster.once(f"priority {priority}", make))}

    def wait_using(self, accelerators: int, *, borrowed: int | None = None) -> dict[str, str]:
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
        kueue = self._cluster.facts.of(KueueFacts)
        return [name for name, amount in self.unit.items() if not kueue.charged({name: amount})]

    def wait_empty(self) -> None:
        def empty(queue: Object) -> bool:
            return not any(dig(queue, "status", key) for key in ("reservingWorkloads", "pendingWorkloads"))

        if self._obj:  # an existing queue holds other people's work too
            what = f"queue {self._cluster.part_of(self.name)} to empty"
            self._cluster.wait_for(self._obj, what, empty, "evict")


@declares(prefers=[Need.KUEUE], creates=["ResourceFlavor", "ClusterQueue", "LocalQueue"])
@declares(when=["make", "owner_and_borrower", "on_two_pools"], needs=[Need.KUEUE, Need.OWN_QUEUES])
@declares(when=["priority"], creates=["WorkloadPriorityClass"])
class KueueScheduler(Scheduler):
    """It makes the queues. `routing` puts work in them, since Kueue may take work whichever scheduler is named."""

    title = "Kueue"

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self.facts = cluster.facts.of(KueueFacts)

    def flavor(self, node_labels: Mapping[str, str] | None = None) -> str:
        return name_of(self._cluster.apply("resource-flavor", "flavor", node_labels=node_labels))

    def pods_ready_seconds(self) -> float:
        return self.facts.pods_ready_seconds

    def make(self, part: str, share: Share) -> Queue:
        cluster, unit, accelerators, borrow = self._cluster, share.unit, share.accelerators, share.borrow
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
            cohort=f"{cluster.run_name}-{cluster.case_tag}" if share.cohort else None,
            reclaim=share.reclaim,
            within=share.within,
            covered=[*plenty, *each],
            flavors={flavor: resources(nominal) for flavor, nominal in accelerators.items()},
        )
        local = cluster.create(cluster.render("local-queue", name_of(queue)))
        cluster.wait_for(local, f"Kueue to activate queue {part}", lambda seen: condition(seen, "Active"))
        return KueueQueue(cluster, name_of(queue), unit, queue)

    def any(self) -> Queue | None:
        cluster, facts = self._cluster, self.facts
        work = work_of(cluster.case.spec, cluster.routes)
        managed = all(is_managed(kind, cluster.routes, facts.config) for kind in work)
        usable = cluster.case.has(Need.KUEUE) and managed and not (facts.left_out or facts.would_block)
        return self._roomy("queue") if usable else None

    def for_helpers(self) -> Queue:
        # For work that the case did not queue itself, where the site demands a queue. It is not the queue of
        # `any`, which a case may expect to empty while its helpers still run.
        return self._roomy("helpers")

    def _roomy(self, part: str) -> Queue:
        cluster = self._cluster
        self._refuse_to_block()
        if cluster.settings.queues:
            return KueueQueue(cluster, cluster.settings.queues.training, cluster.accelerator)
        share = Share(max(8, cluster.most_accelerators), cluster.accelerator)
        return cluster.once(f"roomy {part}", lambda: self.make(part, share))

    def _refuse_to_block(self) -> None:
        if stall := self.facts.would_block:
            raise Skip(Missing.UNSAFE, *stall)
