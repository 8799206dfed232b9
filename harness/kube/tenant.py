"""Something that queues for quota and then runs pods: a TrainJob, or a plain Job."""

from collections.abc import Callable
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

from harness.core.nested import dig
from harness.core.timeline import expect
from harness.kube.cluster import Cluster
from harness.kube.kinds import JOB_UID_LABEL
from harness.kube.objects import Object, condition, name_of, say_condition, say_conditions, uid_of
from harness.kube.pod import Pod

_REMEMBERED = ("Admitted", "Preempted", "Evicted")
_INADMISSIBLE = ("Inadmissible", "Misconfigured")


class Tenant:
    """It keeps its Workload's history from creation, so no wait misses a condition that soon turns false."""

    def __init__(self, cluster: Cluster, obj: Object, *, queued: bool) -> None:
        self.cluster = cluster
        self.obj = obj
        self.name = name_of(obj)
        self.title = cluster.part_of(self.name)
        self.queued = queued
        self._history: list[Object] = []
        self._told = 0  # how much of the history the case has already been given
        selector = f"{JOB_UID_LABEL}={uid_of(obj)}"
        self._workloads = cluster.watch("Workload", selector, on_change=self._remember) if queued else None

    @property
    def workload(self) -> Object | None:
        return next(iter(self._workloads.live.values()), None) if self._workloads else None

    @property
    def flavors(self) -> set[str]:
        assignments = dig(self.workload, "status", "admission", "podSetAssignments", default=[])
        return {flavor for assignment in assignments for flavor in assignment["flavors"].values()}

    def pods(self) -> list[Pod]:
        return [pod for pod in self.cluster.pods_of(self.name) if not pod.leaving]

    def is_running(self) -> bool:
        return any(pod.started for pod in self.pods())

    def describe(self) -> str:
        parts = [f"its Workload: {say_conditions(self.workload)}" if self.workload else "it has no Workload"]
        parts = [*(parts if self.queued else []), *(pod.describe() for pod in self.pods())]
        return ("; ".join(parts) or "it has no pod") + self.cluster.warnings_about(self.name)

    def happened(self, kind: str) -> Object | None:
        """The first time since the case last looked that the Workload gained this condition."""
        return next((item for item in self._history[self._told :] if item["type"] == kind), None)

    def wait_admitted(self) -> None:
        def inadmissible() -> str | None:
            refusal = condition(self.workload, "QuotaReserved", "False")
            return say_condition(refusal) if refusal and refusal["reason"] in _INADMISSIBLE else None

        self._wait(
            f"Kueue to admit {self.title}",
            lambda: condition(self.workload, "Admitted"),
            "admit",
            inadmissible,
        )

    def wait_held_back(self) -> str:
        """See Kueue find no quota for it, and no pod appear for a while. Returns Kueue's words."""

        def ran() -> str | None:
            pods = self.cluster.pods_of(self.name)
            if pods or self.happened("Admitted"):
                return f"{self.title} " + (
                    f"got pod {pods[0].name}" if pods else f"was admitted: {self.describe()}"
                )
            return None

        def refused() -> Object | None:
            return None if ran() else condition(self.workload, "QuotaReserved", "False")

        refusal = self._wait(f"Kueue to hold {self.title} back", refused, "admit", ran)
        self.cluster.observer.holds(f"{self.title} gets no pod", ran, self.cluster.deadline("quiet"))
        return str(refusal["message"])

    def wait_pods(self, count: int = 1, replacing: Pod | None = None) -> list[Pod]:
        """Wait until its pods exist. Being admitted is not running, so this has a short deadline of its own."""
        if self.queued:
            self.wait_admitted()

        def created() -> list[Pod] | None:
            pods = self._pods_but(replacing)
            return pods if len(pods) >= count else None

        def last_seen() -> str:
            pair = f"; {self.cluster.facts.mismatch}" if self.cluster.facts.mismatch else ""
            return f"{'admitted, ' if self.queued else ''}no pod; {self.describe()}{pair}"

        deadline = self.cluster.deadline("pod_created")
        return self.cluster.observer.wait(
            f"{self.title} to get its pods", created, deadline, last_seen, self._failed
        )

    def wait_all_running(self, count: int, replacing: Pod | None = None) -> list[Pod]:
        self.wait_pods(count, replacing)
        return self.cluster.wait_started(self.name, lambda: self._pods_but(replacing), count)

    def wait_running(self, replacing: Pod | None = None) -> Pod:
        return self.wait_all_running(1, replacing)[0]

    def wait_preempted(self, because: str | None = None) -> Any:
        """With `because`, Kueue must give that reason."""
        preemption = self.wait_evicted("Preempted")
        if because and self.cluster.rehearsal is None:
            expect("The reason", preemption.reason, because)
        return preemption

    def wait_evicted(self, kind: str = "Evicted", extra_seconds: float = 0) -> Any:
        """The condition, once the quota is also seen released: eviction alone does not prove that."""
        found = self._wait(
            f"{self.title} to be {kind.lower()}", lambda: self.happened(kind), "evict", extra=extra_seconds
        )

        def released() -> Object | None:
            later = self._history[found["number"] :]
            return next((item for item in later if item["type"] == "Released"), None)

        release = self._wait(f"Kueue to release the quota of {self.title}", released, "evict")
        self._told = release["number"] + 1
        return SimpleNamespace(reason=found["reason"], message=found["message"])

    def release(self) -> None:
        """Delete it, which gives its quota back."""
        self.cluster.delete(self.obj["kind"], self.name)

    def _pods_but(self, old: Pod | None) -> list[Pod]:
        return [pod for pod in self.pods() if pod is not old]

    def _failed(self) -> str | None:
        return None

    def _wait(
        self,
        what: str,
        check: Callable[[], Any],
        key: str,
        hopeless: Callable[[], str | None] = lambda: None,
        extra: float = 0,
    ) -> Any:
        deadline = self.cluster.deadline(key)
        longer = replace(deadline, seconds=deadline.seconds + extra)
        return self.cluster.observer.wait(
            what, check, longer, self.describe, lambda: hopeless() or self._failed()
        )

    def _remember(self, old: Object | None, new: Object | None) -> None:
        gained = [item for kind in _REMEMBERED if (item := condition(new, kind)) and not condition(old, kind)]
        if new and condition(old, "QuotaReserved") and not condition(new, "QuotaReserved"):
            gained.append({"type": "Released", "status": "True"})
        for item in gained:
            self._history.append(item | {"number": len(self._history)})
            self.cluster.case.timeline.note(f"{self.title}: {say_condition(item)}", "kueue")
            if item["type"] == "Preempted":
                self.cluster.case.timeline.note(f"preempted ({item['reason']})", self.title)
