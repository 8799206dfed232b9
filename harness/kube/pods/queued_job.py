"""Something that may queue for quota and then runs pods: a plain Job, or an operator's kind of job."""

import time
from dataclasses import dataclass

from harness.core.errors import Inconclusive
from harness.kube.case.moments import Moment
from harness.kube.case.queueing import Admission, Because, Eviction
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
    """A job of any kind, from its queue to its pods.

    `name` is its name, `obj` what the server stored when it was created, and `queued` whether it is in a
    queue. A wait ends at once if the job fails.
    """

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
        """Its Workload or PodGroup as last seen, or None."""
        return self.admission.record if self.queued else None

    def pods(self) -> list[Pod]:
        """Its pods that are not being deleted."""
        return self.cluster.live_pods_of(self.name)

    def is_running(self) -> bool:
        """Whether one of them has started."""
        return any(pod.started or pod.started_at for pod in self.pods())

    def describe(self) -> str:
        """The state of its Workload and its pods, for a failure's message."""
        # A pod that has crashed explains more than one that has not, even if it is being removed.
        pods = self.pods() or [pod for pod in self.cluster.pods_of(self.name) if pod.crashed][-1:]
        clauses = [*([self.admission.describe()] if self.queued else []), *(pod.describe() for pod in pods)]
        return ("; ".join(clauses) or "it has no pod") + self.cluster.warnings_about(self.name)

    def happened(self, kind: str) -> Object | None:
        """The condition `Admitted`, `Preempted` or `Evicted`, if its Workload has gained it since the last
        eviction that the case waited for.
        """
        return self.admission.happened(kind) if self.queued else None

    def wait_admitted(self) -> None:
        """Wait until its queue admits it."""
        self.admission.wait_admitted()

    def wait_held_back(self) -> str:
        """See that its queue finds no quota for it, and that for a while it gets no pod, or no node where the
        scheduler holds pods. Returns the queue's words.
        """
        lacks = "node" if self.admission.holds_pods else "pod"

        def ran() -> str | None:
            if self.admission.holds_pods:
                if placed := next((pod for pod in self.pods() if pod.node), None):
                    return f"pod {placed.name} of {self.title} got the node {placed.node}"
            elif pods := self.cluster.pods_of(self.name):
                return f"{self.title} got pod {pods[0].name}"
            return f"{self.title} was admitted: {self.describe()}" if self.happened("Admitted") else None

        words = self.admission.wait_over_quota(ran)
        self.cluster.holds(f"{self.title} gets no {lacks}", ran)
        return words

    def wait_pods(self, count: int = 1, replacing: Pod | None = None) -> list[Pod]:
        """Wait until it is admitted and has `count` pods, not counting the old one in `replacing`. They need
        not run yet.
        """
        if self.queued:
            self.wait_admitted()

        def created() -> list[Pod] | None:
            pods = self._pods_but(replacing)
            return pods if len(pods) >= count else None

        def last_seen() -> str:
            return f"{'admitted, ' if self.queued else ''}no pod; {self.describe()}"

        return self.cluster.wait(
            f"{self.title} to get its pods", created, "pod_created", last_seen, self._failed
        )

    def wait_all_running(self, count: int, replacing: Pod | None = None) -> list[Pod]:
        """Likewise, until they have started."""
        self.wait_pods(count, replacing)
        return self.cluster.wait_started(self.name, count, lambda: self._pods_but(replacing))

    def wait_running(self, replacing: Pod | None = None) -> Pod:
        """Its one pod, once that has started. With `replacing`, the pod that follows that one."""
        return self.wait_all_running(1, replacing)[0]

    def wait_preempted(self, because: Because | None = None) -> Eviction:
        """Wait until it is preempted and its quota is released. With `because`, the queue must give that
        reason: `reclaim` by the quota's owner, or `priority` within its own queue.
        """
        self.cluster.once("starts", self.cluster.tracker.follow_starts)
        return self.admission.wait_evicted("Preempted", 0, because)

    def wait_evicted(self, extra_seconds: float = 0) -> Eviction:
        """Wait until it is evicted for any reason and its quota is released. `extra_seconds` lengthens the
        deadline.
        """
        return self.admission.wait_evicted("Evicted", extra_seconds, None)

    def wait_replaced(self, pod: Pod, by: "QueuedJob") -> PreemptionTimes:
        """After `wait_preempted`: wait until the preemptor `by` runs and the old `pod` has stopped."""
        successor = next((one for one in by.pods() if one.started_at), None) or by.wait_running()

        def times() -> PreemptionTimes | None:
            moments = (self.admission.evicted, pod.stopped_at, successor.started_at)
            seconds = [moment.since(by.created) for moment in moments if moment]
            return PreemptionTimes(*seconds) if len(seconds) == len(moments) else None

        return self.cluster.wait(f"pod {pod.name} to stop", times, "evict", pod.describe)

    def give_way_to(self, other: "QueuedJob") -> None:
        """After `wait_evicted`: see its quota given out again, and delete it if it went back to itself.

        A sound queue does that to a job whose backoff ends before its pods have stopped.
        """
        what = f"the quota of {self.title} to go to {other.title}"
        self.cluster.wait(
            what, lambda: other.happened("Admitted") or self.happened("Admitted"), "admit", other.describe
        )
        if not other.happened("Admitted"):
            self.release()

    def release(self) -> None:
        """Delete it, which gives its quota back."""
        self.cluster.delete(str(self.cluster.kind_of(self.obj)), self.name)
        if self._admission:
            self._admission.withdraw()

    def _pods_but(self, old: Pod | None) -> list[Pod]:
        return [pod for pod in self.pods() if pod is not old]

    def _failed(self) -> str | None:
        return None
