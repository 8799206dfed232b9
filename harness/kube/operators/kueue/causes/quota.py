"""Puts Kueue's verdict on one resource of one flavor in terms of the queues' settings, and finds who holds it."""

from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from heapq import nlargest
from operator import itemgetter

from harness.core.support.documents import closest
from harness.core.support.nested import dig
from harness.kube.diagnosis.cause import MOST_HOLDERS, Cause, Holder, Outlook, say_some
from harness.kube.diagnosis.work import Work
from harness.kube.inventory.amounts import ZERO, amount_of, spelled
from harness.kube.inventory.objects import KubeObject
from harness.kube.operators.kueue.causes.queues import cohorts_above, parent_of
from harness.kube.operators.kueue.causes.workloads import as_holder, holds_quota, usage_of
from harness.kube.state import kinds
from harness.kube.state.state import Match, Unread

# Of a larger queue, the holders that are named are the largest among so many.
_ENOUGH_READ = 100


class Quota:
    def __init__(self, work: Work, queue: KubeObject | None, title: str, flavor: str, resource: str) -> None:
        self._work, self._state, self._queue, self._title = work, work.state, queue, title
        self._flavor, self._resource = flavor, resource
        groups = queue.get("spec", "resourceGroups", default=[]) if queue else []
        row = self._row([flavor for group in groups for flavor in group.get("flavors", [])])
        self._nominal = amount_of(row.get("nominalQuota", 0))
        self._limit = amount_of(row["borrowingLimit"]) if "borrowingLimit" in row else None
        self._key = (title, flavor, resource, "" if queue else work.namespace)
        self._cohort = parent_of(queue) if queue else ""

    def too_small(self, asked: Decimal, most: Decimal) -> Cause:
        says = (
            f"it asks for {self._say(asked)} {self._resource}, and {self._title} can never have more than "
            f"{self._say(most)} of the flavor {self._flavor}"
        )
        owns, remedy = f"it owns {self._say(self._nominal)}", f"Raise its nominalQuota to {self._say(asked)}"
        if self._queue and not self._cohort:
            says += f" ({owns}, and is in no cohort)"
        elif self._limit is not None and self._nominal + self._limit <= most:
            says += f" ({owns}, and its borrowingLimit is {self._say(self._limit)})"
            remedy = (
                f"Raise its borrowingLimit to {self._say(asked - self._nominal)} if the cohort has that much"
            )
        elif self._queue and len(self._members()) == 1:
            says += f" ({owns}, and no other queue is in its cohort {self._cohort})"
            meant = closest(self._cohort, set(map(parent_of, self._queues())) - {self._cohort, ""})
            remedy = f"Put it in the cohort {meant or 'that should lend to it'}, raise its nominalQuota"
        elif self._queue:
            says += (
                f" ({owns}, and its cohort {self._cohort} lends at most {self._say(most - self._nominal)})"
            )
            remedy += ", have the cohort lend more"
        return Cause("exceeds-quota", Outlook.NEVER, says, f"{remedy}, or ask for less.")

    def taken(self, workload: KubeObject, more: Decimal) -> Cause:
        sets = workload.get("status", "resourceRequests", default=[])
        asked = (
            sum((amount_of(dig(one, "resources", self._resource, default=0)) for one in sets), ZERO) or more
        )
        priority = workload.get("spec", "priority", default=0)
        return self._state.once(
            (*self._key, more, asked, priority), lambda: self._taken(more, asked, priority)
        )

    def _taken(self, more: Decimal, asked: Decimal, priority: int) -> Cause:
        lacks = f"{self._say(more)} more {self._resource}"
        remedy = f"It can start when {lacks} of the flavor {self._flavor} is free."
        queue, start = self._queue, f"waits for {lacks}"
        if not queue:
            says = f"{start} in {self._title}"
            return Cause("quota-in-use", Outlook.WAITING, says, remedy, holders=self.holders([]))
        used, others = self._used(queue), [one for one in self._members() if one.name != queue.name]
        if self._cohort and used + asked <= self._nominal:
            return self._lent(queue, start, remedy, others)
        if not self._cohort or (self._limit is not None and used + asked > self._nominal + self._limit):
            most = self._nominal + (self._limit or ZERO)
            says = (
                f"{start}: {self._title} is using {self._say(used)} of the {self._say(most)} that it may have"
            )
            name, holders = "quota-in-use", self.holders([queue])
        else:
            says = f"{start}: {self._title} would have to borrow, and its cohort {self._cohort} has too little free"
            name, holders = "cohort-full", self.holders([queue, *others])
        outranked = any((one.priority or 0) < priority and one.place == self._title for one in holders)
        if outranked and queue.get("spec", "preemption", "withinClusterQueue", default="Never") == "Never":
            remedy += (
                " With preemption.withinClusterQueue: LowerPriority, it could preempt work that it outranks."
            )
        return Cause(name, Outlook.WAITING, says, remedy, holders=holders)

    def _lent(self, queue: KubeObject, start: str, remedy: str, others: list[KubeObject]) -> Cause:
        borrowers = [one for one in others if self._used(one, "borrowed")]
        to = say_some(one.name for one in borrowers) or "its cohort"
        policy = queue.get("spec", "preemption", "reclaimWithinCohort", default="Never")
        says = f"{start}, which {self._title} owns but has lent to {to}"
        if policy != "Any":
            does = (
                "does not take it back" if policy == "Never" else "takes it back only from lower priorities"
            )
            says += f", and it {does}: its reclaimWithinCohort is {policy}"
            remedy += " With preemption.reclaimWithinCohort: Any, the queue would take back what it owns."
        return Cause("quota-lent", Outlook.WAITING, says, remedy, holders=self.holders(borrowers or others))

    def holders(self, queues: list[KubeObject] | None = None) -> list[Holder]:
        """The largest first. By default, in any queue."""
        using = [one for one in (self._queues() if queues is None else queues) if self._used(one)]

        def largest(group: list[KubeObject]) -> list[tuple[KubeObject, Decimal]]:
            key = (self._flavor, self._resource, *group) if group else self._key
            return self._state.once(key, lambda: nlargest(MOST_HOLDERS, self._holding(group), itemgetter(1)))

        # With all Workloads at hand, each queue's holders serve every queue of its cohort.
        groups = [[one] for one in using] if using and self._state.covers(kinds.WORKLOAD) else [using]
        held = nlargest(MOST_HOLDERS, (one for group in groups for one in largest(group)), itemgetter(1))
        return [as_holder(self._work, workload, {self._resource: amount}) for workload, amount in held]

    def _holding(self, queues: list[KubeObject]) -> Iterator[tuple[KubeObject, Decimal]]:
        state, found = self._state, 0
        left = sum(one.get("status", "reservingWorkloads", default=0) for one in queues)
        match = Match(
            "status.admission.clusterQueue", [one.name for one in queues], True, left <= _ENOUGH_READ
        )
        for namespace in ["", self._work.namespace] if self._queue else [self._work.namespace]:
            with suppress(Unread):
                for one in filter(
                    holds_quota, state.find(kinds.WORKLOAD, namespace, match if queues else None)
                ):
                    queue = f"ClusterQueue {one.get('status', 'admission', 'clusterQueue')}"
                    amount = usage_of(one, self._flavor).get(self._resource)
                    if amount and (queues or queue == self._title):
                        found += 1
                        yield one, amount
                    left -= 1
                    if not state.covers(kinds.WORKLOAD, namespace) and (not left or found >= _ENOUGH_READ):
                        break
                return

    def _queues(self) -> list[KubeObject]:
        self._state.load(kinds.CLUSTER_QUEUE, kinds.COHORT)
        with suppress(Unread):
            return list(self._state.find(kinds.CLUSTER_QUEUE))
        return []

    def _members(self) -> list[KubeObject]:
        """The queues in its tree of cohorts."""

        def root(queue: KubeObject) -> str:
            with suppress(Unread):
                return cohorts_above(self._state, queue)[-1]
            return parent_of(queue)

        def by_root() -> dict[str, list[KubeObject]]:
            trees: dict[str, list[KubeObject]] = {}
            for queue in filter(parent_of, self._queues()):
                trees.setdefault(root(queue), []).append(queue)
            return trees

        if not (self._queue and self._cohort):
            return []
        return self._state.once("cohort trees", by_root).get(root(self._queue), [])

    def _row(self, flavors: list[dict[str, object]]) -> dict[str, object]:
        rows = (
            row for one in flavors if one.get("name") == self._flavor for row in dig(one, "resources") or []
        )
        return next((row for row in rows if row.get("name") == self._resource), {})

    def _used(self, queue: KubeObject, field: str = "total") -> Decimal:
        return amount_of(self._row(queue.get("status", "flavorsReservation", default=[])).get(field, 0))

    def _say(self, amount: Decimal) -> str:
        return spelled(amount, self._resource)
