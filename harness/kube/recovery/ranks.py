"""Follows each rank of a job through all of its pods and containers."""

import time
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import count

from harness.core.support.nested import dig
from harness.core.user_values import conceal_values
from harness.kube.labels import OWNER_LABEL, RANK_LABEL, ROLE_LABEL
from harness.kube.objects import Object, label, uid_of
from harness.kube.pods.cluster import Cluster
from harness.kube.pods.pod import Pod
from harness.kube.recovery.attempts import Attempt, AttemptLog, NodeClock, Sample, StateReader

# What an operator numbers a job's pods by, the most significant first.
_ROLES = (ROLE_LABEL, "training.kubeflow.org/replica-type", "ray.io/node-type")
_INDEXES = (
    "jobset.sigs.k8s.io/job-index",
    "batch.kubernetes.io/job-completion-index",
    "training.kubeflow.org/replica-index",
)
Place = tuple[bool, str, tuple[int, ...]]  # whether it is only a helper, its role, and its index there


@dataclass(eq=False)
class Member:
    """A rank, or a helper such as a launcher, whose log may hold the ranks' steps."""

    is_rank: bool
    name: str = ""
    pods: list[Pod] = field(default_factory=list)
    attempts: list[Attempt] = field(default_factory=list)

    @property
    def running(self) -> Attempt | None:
        return self.attempts[-1] if self.attempts and not self.attempts[-1].over_at else None

    def samples(self) -> list[Sample]:
        return [sample for attempt in self.attempts for sample in attempt.samples]

    def describe(self) -> str:
        if not self.attempts:
            return f"{self.name} has not started"
        last, starts = self.attempts[-1], len(self.attempts)
        state = f"exited with {last.ending['exitCode']}" if last.ending else "runs"
        state = "is being stopped" if last.over_at and not (last.ending or last.pod.gone) else state
        state = "has gone" if last.pod.gone and not last.ending else state
        step = f", and is at step {last.samples[-1].step}" if last.samples else ""
        return f"{self.name} was started {'once' if starts == 1 else f'{starts} times'}, {state}{step}"


class Ranks:
    def __init__(self, cluster: Cluster, owner: str, read_state: StateReader) -> None:
        self._cluster, self._owner, self._read_state = cluster, owner, read_state
        self._members: dict[Place, Member] = {}
        self._pods: dict[str, tuple[Pod, Member]] = {}  # by uid
        self._attempts: dict[str, Attempt] = {}  # by the container's id
        self._clocks: dict[str, NodeClock] = defaultdict(NodeClock)
        cluster.watch_coming("Pod", f"{cluster.selector},{OWNER_LABEL}={owner}", on_change=self._pod_changed)
        cluster.case.on_failure.append(self._keep_logs)
        cluster.case.on_pass.append(self._keep_steps)

    @property
    def members(self) -> list[Member]:
        """The ranks come first, in their order."""
        return [member for _, member in sorted(self._members.items())]

    @property
    def ranks(self) -> list[Member]:
        return [member for member in self.members if member.is_rank]

    def member_of(self, pod: Pod) -> Member:
        return self._pods[pod.uid][1]

    def running_pods(self) -> list[Pod]:
        """As the case's other fixtures know them."""
        known = {pod.uid: pod for pod in self._cluster.pods_of(self._owner) if pod.started}
        uids = [rank.running.pod.uid for rank in self.ranks if rank.running]
        return [known[uid] for uid in uids if uid in known]

    def describe(self) -> str:
        return "; ".join(member.describe() for member in self.ranks)

    def _pod_changed(self, old: Object | None, new: Object | None) -> None:
        obj, cluster = new or old, self._cluster
        assert obj
        conceal_values(obj)
        if uid_of(obj) not in self._pods:
            self._pods[uid_of(obj)] = Pod(obj, cluster.observer, cluster.case.target), self._member_for(obj)
            self._pods[uid_of(obj)][1].pods.append(self._pods[uid_of(obj)][0])
        pod, member = self._pods[uid_of(obj)]
        pod.withheld = cluster.tracker.withheld_logs.get(self._owner)
        pod.update(obj, gone=new is None)
        status = pod.status
        endings = [dig(status, key, "terminated", default={}) for key in ("lastState", "state")]
        running = status.get("containerID") if dig(status, "state", "running") else None
        ended = {one["containerID"]: one for one in endings if one.get("containerID")}
        for container in filter(None, [*ended, running]):
            # A kubelet may restart a container once more in a deleted pod. That is no resume.
            is_stray = pod.leaving and any(one.pod is pod for one in member.attempts)
            if container not in self._attempts and not is_stray:
                attempt = self._attempts[container] = Attempt(pod, self._clocks[pod.node])
                member.attempts.append(attempt)
                if container == status.get("containerID") and not pod.gone:
                    attempt.log = AttemptLog(cluster, attempt, self._read_state)
                    cluster.case.stack.callback(attempt.log.close)
        for container, attempt in self._attempts.items():
            if attempt.pod is pod:
                _update(attempt, ended.get(container), is_running=container == running)

    def _member_for(self, obj: Object) -> Member:
        marks = dig(obj, "metadata", "annotations", default={}) | obj["metadata"]["labels"]
        role = next((marks[key] for key in _ROLES if key in marks), "helper")
        kind = not label(obj, RANK_LABEL), role
        index = tuple(int(marks[key]) for key in _INDEXES if marks.get(key, "").isdigit())
        # Ray's workers have no number, so a new one takes the first place that is free.
        index = index or next((slot,) for slot in count() if self._is_free((*kind, (slot,))))
        member = self._members.setdefault(
            (*kind, index), Member(not kind[0], f"the {role.lstrip('0123456789-')}")
        )
        for number, rank in enumerate(self.ranks):
            rank.name = f"rank {number}"
        return member

    def _is_free(self, place: Place) -> bool:
        pods = self._members[place].pods if place in self._members else []
        return all(pod.leaving or dig(pod.obj, "status", "phase") in ("Failed", "Succeeded") for pod in pods)

    def _keep_logs(self) -> None:
        """A pod's own log in the evidence is that of its first container."""
        for member in self.members:
            for number, attempt in enumerate(member.attempts, 1):
                if any(earlier.pod is attempt.pod for earlier in member.attempts[: number - 1]):
                    self._cluster.case.attach(f"{attempt.pod.name}.start-{number}.log", attempt.shown_log())

    def _keep_steps(self) -> None:
        lines = []
        for member in self.members:
            for number, attempt in enumerate(member.attempts, 1):
                log = attempt.shown_log().splitlines()
                lines += [f"# {member.name}, start {number}: pod {attempt.pod.name} on {attempt.pod.node}"]
                lines += log if len(log) <= 8 else [*log[:4], "[...]", *log[-4:]]
        self._cluster.case.attach(f"{self._cluster.part_of(self._owner)}-ranks.txt", "\n".join([*lines, ""]))


def _update(attempt: Attempt, ending: Object | None, *, is_running: bool) -> None:
    pod = attempt.pod
    if ending and not attempt.ending:
        attempt.ending, attempt.crashed = (
            ending,
            bool(ending["exitCode"]) and not attempt.over_at and not pod.leaving,
        )
    if not attempt.over_at and (pod.leaving or not is_running):
        attempt.over_at = time.monotonic()
    if attempt.log:
        attempt.log.container_ended, attempt.log.pod_gone = pod.gone or not is_running, pod.gone
