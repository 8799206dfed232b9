"""Follows one job under Volcano. Its PodGroup says little, so its pods tell what became of it."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from harness.core.errors import Failure, Inconclusive
from harness.core.support.nested import dig
from harness.core.target.policy import Deadline
from harness.core.timeline import expect
from harness.core.waiting import Overdue
from harness.kube.case.moments import Moment
from harness.kube.case.queueing import Admission, Because, Eviction
from harness.kube.objects import Object, condition, say_condition
from harness.kube.operators.volcano.names import GROUP_ANNOTATION
from harness.kube.pods.cluster import Cluster
from harness.kube.pods.pod import Pod

_ACTIONS = {"reclaim": "reclaim", "priority": "preempt"}
_NO_NODE, _ON_ITS_WAY = "nodes are unavailable", "once resource is released"
_LIKELY = {
    "reclaim": "lacks the action reclaim, or the plugin capacity with enableHierarchy: true, as a stock one does",
    "priority": "lacks the action preempt, as a stock one does, or enablePreemptable: false on the plugin gang",
}


class PodGroup(Admission):
    """`preemptors` gives the case's other jobs that could preempt this one."""

    kind, holds_pods = "PodGroup", True

    def __init__(
        self,
        cluster: Cluster,
        name: str,
        size: int,
        among: Mapping[str, str],
        preemptors: Callable[[], list["PodGroup"]],
    ) -> None:
        self.name, self.among, self.title = name, among, cluster.part_of(name)
        self.admitted = self.withdrawn = False
        self.describe_job, self.job_failed = self.describe, lambda: None
        self._cluster, self._size, self._preemptors = cluster, size, preemptors
        self._history: list[Object] = []
        self._told = 0  # how much of the history the case has already been given
        self._evicted: list[Pod] = []
        cluster.watch_ours("PodGroup")
        cluster.tracker.listeners.append(self._remember)

    @property
    def record(self) -> Object | None:
        return self._cluster.current("PodGroup", self.name)

    @property
    def _phase(self) -> str:
        return str(dig(self.record, "status", "phase", default="new"))

    def describe(self) -> str:
        if not self.record:
            return "it has no PodGroup"
        refusal = None if self.admitted else condition(self.record, "Unschedulable")
        return f"its PodGroup is {self._phase}" + (f": {say_condition(refusal)}" if refusal else "")

    def happened(self, kind: str) -> Object | None:
        return next((item for item in self._history[self._told :] if item["type"] == kind), None)

    def wait_admitted(self) -> None:
        try:
            self._wait(f"Volcano to place {self.title}", lambda: self.admitted or self.happened("Admitted"))
        except Overdue as overdue:
            if any(pod.lacks_room for pod in self._pods()):
                raise Inconclusive(f"The cluster had no room. {overdue}", code="no_capacity") from None
            raise

    def wait_over_quota(self, ran: Callable[[], str | None]) -> str:
        """Volcano names no cause where a queue is full, and names the nodes for any other."""

        def said() -> list[str]:
            refusals = (condition(pod.obj, "PodScheduled", "False") for pod in self._pods())
            return [one.get("message", "") for one in refusals if one]

        def over_quota() -> str | None:
            words = said()
            of_the_gang = [one for one in words if f" {self._size} Pending, {self._size} minAvailable" in one]
            by_quota = not any(sign in one for one in words for sign in (_NO_NODE, _ON_ITS_WAY))
            return of_the_gang[0] if of_the_gang and by_quota and not ran() else None

        def for_another_cause() -> str | None:
            if starved := next((pod for pod in self._pods() if pod.lacks_room), None):
                raise Inconclusive(f"The cluster had no room: {starved.describe()}", code="no_capacity")
            words = next((one for one in said() if _NO_NODE in one), None)
            return f"{self.title} is held back, but not by its quota: {words}" if words else ran()

        return str(self._wait(f"Volcano to find no quota for {self.title}", over_quota, for_another_cause))

    def wait_evicted(self, kind: str, extra_seconds: float, because: Because | None) -> Eviction:
        wait_preempted([self], because, extra_seconds)
        found = self.happened("Preempted") or {}
        what, evict = f"Volcano to remove the pod of {self.title}", self._cluster.deadline("evict")
        self._cluster.observer.wait(
            what, lambda: all(pod.leaving for pod in self._evicted), evict, self.describe
        )
        if found:
            self._told = self._history.index(found) + 1
        if because:
            expect("The reason", found.get("reason"), _ACTIONS[because])
        return Eviction(found.get("reason", ""), found.get("message", ""))

    def withdraw(self) -> None:
        self.withdrawn = True
        self._cluster.delete("PodGroup", self.name)

    def _pods(self) -> list[Pod]:
        live = (pod for pod in self._cluster.live_pods_of(self.name) if pod not in self._evicted)
        return [pod for pod in live if dig(pod.obj, "metadata", "annotations", GROUP_ANNOTATION) == self.name]

    def _wait(
        self, what: str, check: Callable[[], Any], terminal: Callable[[], str | None] = lambda: None
    ) -> Any:
        return self._cluster.wait(
            what, check, "admit", self.describe_job, lambda: terminal() or self.job_failed()
        )

    def _remember(self, pod: Pod) -> None:
        if pod.owner != self.name:
            return
        told, disruption = condition(pod.obj, "Ready", "False"), condition(pod.obj, "DisruptionTarget")
        # Volcano does not say for whom it evicts. With none of the case's jobs waiting, it was for a stranger's.
        is_new = pod not in self._evicted and any(not one.admitted for one in self._preemptors())
        if told and disruption and told.get("reason") == "Evict" and is_new:
            pod.interrupted = True
            self._evicted.append(pod)
            self.evicted, self.admitted = Moment(disruption["lastTransitionTime"]), False
            action = told["message"].rpartition(" ")[2]
            for kind in ("Preempted", "Evicted"):
                self._note({"type": kind, "reason": action, "message": told["message"]})
            self._cluster.case.timeline.note(f"preempted ({action})", self.title)
        placed = sum(bool(one.node) for one in self._pods()) >= self._size
        if placed and not self.admitted:
            self._note({"type": "Admitted"})
        self.admitted = placed

    def _note(self, item: Object) -> None:
        self._history.append(item | {"status": "True", "number": len(self._history)})
        self._cluster.case.timeline.note(f"{self.title}: {say_condition(self._history[-1])}", "volcano")


def wait_preempted(jobs: list[PodGroup], because: Because | None, extra_seconds: float = 0) -> PodGroup:
    """The first of one queue's jobs to be preempted. A failure names the setting that is likely to be the cause."""
    cluster, titles = jobs[0]._cluster, " or ".join(job.title for job in jobs)
    evict: Deadline = cluster.deadline("evict")
    newest = next((one for one in reversed(jobs[0]._preemptors()) if one not in jobs), None)

    def taken() -> PodGroup | None:
        return next((job for job in jobs if job.happened("Preempted")), None)

    def beside() -> str | None:
        is_beside = newest and newest.admitted and all(job.admitted for job in jobs)
        return f"{newest.title} got an accelerator beside {titles}" if newest and is_beside else None

    try:
        deadline = replace(evict, seconds=evict.seconds + extra_seconds)
        last_seen = (newest or jobs[0]).describe_job
        return cluster.observer.wait(f"{titles} to be preempted", taken, deadline, last_seen, beside)
    except Failure as failure:
        if not newest or not (isinstance(failure, Overdue) or beside()):
            raise
        likely = f"The likely cause is that its scheduler's configuration {_LIKELY[because or 'reclaim']}"
        if newest._phase == "Pending":
            likely = (
                f"Its action enqueue keeps the PodGroup of {newest.title} Pending while the quota is in use, "
                "and it evicts for no such job"
            )
        message = f"Volcano did not preempt {titles}. {likely}.\n{failure}"
        raise Failure(message, expected=failure.expected, observed=failure.observed) from None
