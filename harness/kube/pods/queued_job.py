"""Something that may queue for quota and then runs pods: a plain Job, or an operator's kind of job."""

import time
from dataclasses import dataclass
from typing import Any

from harness.core.errors import Inconclusive
from harness.kube.case.moments import Moment
from harness.kube.case.queueing import Admission
from harness.kube.objects import Object, name_of
from harness.kube.pods.cluster import Cluster
from harness.kube.pods.pod import Pod


@dataclass(frozen=True)
class PreemptionTimes:
    """Seconds from the preemptor's creation, by the platform's own events."""

    evicted: float
    stopped: float
    preemptor_started: float


class QueuedJob:
    def __init__(self, cluster: Cluster, obj: Object) -> None:
        self.cluster = cluster
        self.obj = obj
        self.name = name_of(obj)
        self.title = cluster.part_of(self.name)
        # From the request, since a runner that stood still before it read the reply would shorten each time.
        sent = cluster.sent_at.get(self.name, time.monotonic())
        self.created = Moment(obj["metadata"].get("creationTimestamp", ""), sent)
        self._admission = cluster.queueing.admission_of(obj)
        self.queued = self._admission is not None
        if self._admission:
            self._admission.describe_job, self._admission.job_failed = self.describe, self._failed

    @property
    def admission(self) -> Admission:
        if self._admission is None:
            raise Inconclusive(f"The case follows {self.title} through its queue, but it is in none.")
        return self._admission

    @property
    def workload(self) -> Object | None:
        """The object that stands for it in its queue."""
        return self.admission.record if self.queued else None

    @property
    def flavors(self) -> set[str]:
        return self.admission.flavors if self.queued else set()

    def pods(self) -> list[Pod]:
        return [pod for pod in self.cluster.pods_of(self.name) if not pod.leaving]

    def is_running(self) -> bool:
        return any(pod.started for pod in self.pods())

    def describe(self) -> str:
        # A pod that has crashed explains more than one that has not, even if it is being removed.
        pods = self.pods() or [pod for pod in self.cluster.pods_of(self.name) if pod.crashed][-1:]
        parts = [*([self.admission.describe()] if self.queued else []), *(pod.describe() for pod in pods)]
        return ("; ".join(parts) or "it has no pod") + self.cluster.warnings_about(self.name)

    def happened(self, kind: str) -> Object | None:
        """The first time since the case last looked that it gained this condition in its queue."""
        return self.admission.happened(kind) if self.queued else None

    def wait_admitted(self) -> None:
        self.admission.wait_admitted()

    def wait_held_back(self) -> str:
        """See its queue find no quota for it, and no pod appear for a while. Returns the queue's words."""

        def ran() -> str | None:
            if pods := self.cluster.pods_of(self.name):
                return f"{self.title} got pod {pods[0].name}"
            return f"{self.title} was admitted: {self.describe()}" if self.happened("Admitted") else None

        words = self.admission.wait_over_quota(ran)
        self.cluster.observer.holds(f"{self.title} gets no pod", ran, self.cluster.deadline("quiet"))
        return words

    def wait_pods(self, count: int = 1, replacing: Pod | None = None) -> list[Pod]:
        """Wait until its pods exist. Being admitted is not running, so this has a short deadline of its own."""
        if self.queued:
            self.wait_admitted()

        def created() -> list[Pod] | None:
            pods = self._pods_but(replacing)
            return pods if len(pods) >= count else None

        def last_seen() -> str:
            return f"{'admitted, ' if self.queued else ''}no pod; {self.describe()}"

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
        """With `because`, the queue must give that reason."""
        return self.admission.wait_evicted("Preempted", 0, because)

    def wait_evicted(self, kind: str = "Evicted", extra_seconds: float = 0) -> Any:
        """The condition, once the quota is also seen released: eviction alone does not prove that."""
        return self.admission.wait_evicted(kind, extra_seconds, None)

    def wait_replaced(self, pod: Pod, by: "QueuedJob") -> PreemptionTimes:
        """After `wait_preempted`: see the preemptor run and the old pod stop."""
        successor = by.wait_running()

        def times() -> PreemptionTimes | None:
            moments = (self.admission.evicted, pod.stopped_at, successor.started_at)
            seconds = [moment.since(by.created) for moment in moments if moment]
            return PreemptionTimes(*seconds) if len(seconds) == len(moments) else None

        return self.cluster.observer.wait(
            f"pod {pod.name} to stop", times, self.cluster.deadline("evict"), pod.describe
        )

    def give_way_to(self, other: "QueuedJob") -> None:
        """After `wait_evicted`: see its quota given out again, and delete it if it went back to itself.

        A sound queue does that to a job whose backoff ends before its pods have stopped.
        """
        self.cluster.observer.wait(
            f"the quota of {self.title} to go to {other.title}",
            lambda: other.happened("Admitted") or self.happened("Admitted"),
            self.cluster.deadline("admit"),
            other.describe,
        )
        if not other.happened("Admitted"):
            self.release()

    def release(self) -> None:
        """Delete it, which gives its quota back."""
        self.cluster.delete(str(self.cluster.kind_of(self.obj)), self.name)

    def _pods_but(self, old: Pod | None) -> list[Pod]:
        return [pod for pod in self.pods() if pod is not old]

    def _failed(self) -> str | None:
        return None
