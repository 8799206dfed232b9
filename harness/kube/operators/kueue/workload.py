"""Follows the Workload that Kueue keeps for one job or pod."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from harness.core.errors import Inconclusive
from harness.core.support.nested import dig
from harness.core.target.policy import Deadline
from harness.core.timeline import expect
from harness.core.waiting import Overdue
from harness.kube.case.case_objects import CaseObjects
from harness.kube.case.moments import Moment
from harness.kube.case.queueing import Admission, Because, Eviction
from harness.kube.objects import Object, condition, label, name_of, say_condition, say_conditions, uid_of
from harness.kube.operators.kueue.config import shares_fairly
from harness.kube.operators.kueue.facts import KueueFacts
from harness.kube.operators.kueue.names import GROUP, JOB_UID_LABEL, QUEUE_LABEL

_PREBUILT = f"{GROUP}/prebuilt-workload-name"
_REMEMBERED = ("Admitted", "Preempted", "Evicted")
_INADMISSIBLE = ("Inadmissible", "Misconfigured")
_OVER_QUOTA = re.compile("insufficient (unused )?quota|borrowing limit")
_UNCOVERED = "unavailable in ClusterQueue"
_NEVER_FITS = re.compile(f"{_UNCOVERED}|maximum capacity|doesn't match|untolerated taint")
_REASONS = {"reclaim": "InCohortReclamation", "priority": "InClusterQueue"}
_BLOCKED = "waiting for all admitted workloads"


class Workload(Admission):
    """It keeps the history from creation, so no wait misses a condition that soon turns false."""

    kind = "Workload"

    def __init__(self, cluster: CaseObjects, obj: Object, queue: str) -> None:
        self._cluster = cluster
        self._obj = obj
        self._queue = queue
        self._title = cluster.part_of(name_of(obj))
        self._lent = not queue.startswith(cluster.run_name)  # the queue is the user's, and others use it
        self._history: list[Object] = []
        self._told = 0  # how much of the history the case has already been given
        self.describe_job, self.job_failed = self.describe, lambda: None
        self._facts = cluster.facts.of(KueueFacts)
        # A pod of a group names the Workload that it shares with the others.
        if shared := dig(obj, "metadata", "annotations", _PREBUILT) or label(obj, _PREBUILT):
            path, by_name = cluster.path("Workload"), {"fieldSelector": f"metadata.name={shared}"}
            self._watch = cluster.observer.watch("Workload", path, by_name, on_change=self._remember)
        else:
            selector = f"{JOB_UID_LABEL}={uid_of(obj)}"
            self._watch = cluster.watch_coming("Workload", selector, on_change=self._remember)
        if self._lent:
            cluster.case.doubts.append(self._displaced)

    @property
    def record(self) -> Object | None:
        return next(iter(self._watch.live.values()), None)

    def describe(self) -> str:
        mismatch = self._facts.mismatch if self._obj["kind"] == "TrainJob" else None
        state = f"its Workload: {say_conditions(self.record)}" if self.record else "it has no Workload"
        return f"{state}; {mismatch}" if mismatch else state

    def happened(self, kind: str) -> Object | None:
        return self._first(kind, self._told)

    def wait_admitted(self) -> None:
        def inadmissible() -> str | None:
            refusal = self._refusal()
            words = refusal.get("message", "")
            terminal = refusal.get("reason") in _INADMISSIBLE
            if _UNCOVERED in words or (self._lent and (terminal or _NEVER_FITS.search(words))):
                message = f"The queue {self._queue} can never admit {self._title}: {words}"
                raise Inconclusive(message, code="site_rule")
            return say_condition(refusal) if terminal else None

        def wait_for(kind: str, deadline: str) -> None:
            what, limit = f"Kueue to admit {self._title}", self._cluster.deadline(deadline)
            self._wait(what, lambda: condition(self.record, kind), limit, inadmissible)

        self._wait_for_record()
        try:
            if self._facts.queue_provisions:  # which begins once the quota is reserved
                wait_for("QuotaReserved", "admit")
                wait_for("Admitted", "provision")
            else:
                wait_for("Admitted", "admit")
        except Overdue as overdue:
            if self.record and (self._lent or _BLOCKED in self._refusal().get("message", "")):
                raise Inconclusive(f"The queue {self._queue} is busy. {overdue}", code="busy") from None
            raise

    def wait_over_quota(self, ran: Callable[[], str | None]) -> str:
        def over_quota() -> str | None:
            words = self._refusal().get("message", "")
            return words if not ran() and _OVER_QUOTA.search(words) else None

        def for_another_cause() -> str | None:
            refusal = self._refusal()
            if refusal.get("reason") in _INADMISSIBLE or _UNCOVERED in refusal.get("message", ""):
                return f"{self._title} is held back, but not by its quota: {say_condition(refusal)}"
            return ran()

        what, deadline = f"Kueue to find no quota for {self._title}", self._cluster.deadline("admit")
        return str(self._wait(what, over_quota, deadline, for_another_cause))

    def wait_evicted(self, kind: str, extra_seconds: float, because: Because | None) -> Eviction:
        evict = self._cluster.deadline("evict")
        longer = replace(evict, seconds=evict.seconds + extra_seconds)
        terminal = self._must_be_preemptible if kind == "Preempted" else lambda: None
        what = f"{self._title} to be {kind.lower()}"
        found = self._wait(what, lambda: self.happened(kind), longer, terminal)
        what = f"Kueue to release the quota of {self._title}"
        self._told = self._wait(what, lambda: self._first("Released", found["number"]), evict)["number"] + 1
        config = self._facts.config
        # Under fair sharing, older releases give this reason for a reclaim too.
        fair_reclaim = (because, found["reason"]) == ("reclaim", "InCohortFairSharing")
        if because and not (fair_reclaim and (config is None or shares_fairly(config))):
            expect("The reason", found["reason"], _REASONS[because])
        return Eviction(found["reason"], found["message"])

    def wait_given_up(self) -> None:
        cluster = self._cluster
        wait, what = (
            cluster.observer.wait,
            f"Kueue to take back the quota of {self._title}, which will never run",
        )
        with suppress(Overdue):  # Kueue makes no Workload for a job that it knows will never run
            wait(f"the Workload of {self._title}", lambda: self.record, cluster.deadline("quiet"), str)

        def given_up() -> bool:
            on_hold = self._refusal().get("reason") == "OnHold"
            ended = self.record is None or condition(self.record, "Finished")
            return bool(on_hold or ended or self._first("Released"))

        # Where the job's status shows no rejection, only the PodsReady timeout frees the quota.
        admit = cluster.deadline("admit")
        longer = replace(admit, seconds=admit.seconds + self._facts.pods_ready_seconds)
        wait(what, given_up, longer, self.describe_job)
        self._told = len(self._history)

    def set_active(self, active: bool) -> None:
        name = name_of(self.record or self._obj)
        self._cluster.change("PATCH", "Workload", name, {"spec": {"active": active}})

    def _first(self, kind: str, since: int = 0) -> Object | None:
        return next((item for item in self._history[since:] if item["type"] == kind), None)

    def _refusal(self) -> Object:
        return condition(self.record, "QuotaReserved", "False") or {}

    def _must_be_preemptible(self) -> None:
        """Once it is evicted for another cause, its quota is free for the taking, and nobody need preempt it."""
        eviction = condition(self.record, "Evicted")
        if eviction and eviction.get("reason") != "Preempted":
            message = f"Kueue evicted {self._title} before it could be preempted: {say_condition(eviction)}"
            raise Inconclusive(message, code="displaced")

    def _wait_for_record(self) -> None:
        """Kueue only logs that it was refused a Workload, so a dry run asks for the server's words."""
        cluster, admit = self._cluster, self._cluster.deadline("admit")
        briefly = replace(admit, seconds=admit.seconds / 4)
        try:
            self._wait(f"the Workload of {self._title}", lambda: self.record, briefly)
        except Overdue:
            labels = {JOB_UID_LABEL: uid_of(self._obj), QUEUE_LABEL: self._queue}
            values = {"queue": self._queue, "image": cluster.settings.images.python}
            with suppress(Inconclusive):  # few users may ask
                cluster.dry_run(cluster.render("trial-workload", name_of(self._obj), labels, **values))

    def _wait(
        self,
        what: str,
        check: Callable[[], Any],
        deadline: Deadline,
        terminal: Callable[[], str | None] = lambda: None,
    ) -> Any:
        wait = self._cluster.observer.wait
        return wait(what, check, deadline, self.describe_job, lambda: terminal() or self.job_failed())

    def _displaced(self) -> Inconclusive | None:
        if preemption := self._first("Preempted"):
            what = f"Other work preempted {self._title} in the queue {self._queue}"
            return Inconclusive(f"{what}: {say_condition(preemption)}", code="displaced")
        return None

    def _remember(self, old: Object | None, new: Object | None) -> None:
        gained = [item for kind in _REMEMBERED if (item := condition(new, kind)) and not condition(old, kind)]
        if new and condition(old, "QuotaReserved") and not condition(new, "QuotaReserved"):
            gained.append({"type": "Released", "status": "True"})
        for item in gained:
            self._history.append(item | {"number": len(self._history)})
            self._cluster.case.timeline.note(f"{self._title}: {say_condition(item)}", "kueue")
            if item["type"] == "Evicted":
                self.evicted = Moment(item["lastTransitionTime"])
            if item["type"] == "Preempted":
                self._cluster.case.timeline.note(f"preempted ({item['reason']})", self._title)
