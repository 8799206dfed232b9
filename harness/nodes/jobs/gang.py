"""A gang: the pods, one a node, that run one job together, and when that is over."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from harness.core.errors import Failure, Inconclusive
from harness.core.support.nested import dig
from harness.core.target.policy import Deadline
from harness.kube.api.logs import LogExcerpt
from harness.kube.pods.pod import Pod
from harness.nodes.judgement.models import is_named


@dataclass
class Outcome:
    """Of one node. With neither a measurement nor a reason, it was let go because of another in its gang."""

    measured: dict[str, Any] | None = None  # the figures with which the payload ended
    untested: str = ""  # nothing was learned about the node
    broken: str = ""  # the job crashed or hung
    log: str = ""
    health: list[dict[str, Any]] = field(default_factory=list)
    events: dict[Any, dict[str, Any]] = field(default_factory=dict)  # the last of each kind

    @classmethod
    def of(cls, log: str) -> "Outcome":
        """As far as the payload's own words tell it."""
        excerpt = LogExcerpt()
        excerpt.add(log.encode())
        events = {event.get("event"): event for event in excerpt.events}
        health = [event for event in excerpt.events if event.get("event") == "health"]
        if (measured := events.get("measured")) and health and not measured.get("on_cpu"):
            _rename(measured["devices"], health[0]["devices"])
        untested = dig(events, "unusable", "why", default="")
        return cls(measured, untested, log=log, health=health, events=events)


def _rename(opened: list[dict[str, Any]], listed: list[dict[str, Any]]) -> None:
    """The vendor's tool knows newer devices than PyTorch does."""
    for device, known in zip(opened, listed, strict=True) if len(opened) == len(listed) else ():
        if is_named(known["name"]) and "name" in device:
            device["name"] = known["name"]


def last_line(log: str) -> str:
    lines = [line for line in log.splitlines() if line.strip() and not line.startswith("MLCONFORM ")]
    return "".join(lines[-1:])[:400]


@dataclass
class Member:
    node: str
    accelerators: int
    room: Deadline  # how long a busy node is waited for
    pod_name: str | None = None
    pod: Pod | None = None
    scheduled: bool = False
    since: float = 0  # when its pod was created, and then when it was scheduled

    def sees(self, pod: Pod) -> None:
        if pod.node and not self.scheduled:
            self.since, self.scheduled = time.monotonic(), True
        self.pod = pod

    @property
    def ended(self) -> bool:
        return bool(self.pod and self.pod.ending)

    @property
    def crashed(self) -> bool:
        return bool(self.pod and dig(self.pod.ending, "exitCode"))

    @property
    def is_busy(self) -> bool:
        return (
            bool(self.pod_name) and not self.scheduled and time.monotonic() - self.since > self.room.seconds
        )

    def why_untested(self, start: Deadline) -> str | None:
        """By its pod alone."""
        pod = self.pod
        if pod is None or (self.ended and not self.crashed and pod.started):
            return None
        try:
            pod.check()
        except (Failure, Inconclusive) as trouble:
            return str(trouble)
        if pod.leaving:
            return f"somebody else deleted pod {pod.name}"
        if dig(pod.ending, "reason") == "OOMKilled":
            return f"pod {pod.name} outgrew its memory limit. Lower the sizes in cluster.nodes.load"
        if self.is_busy:
            return f"it had no room for {self.room}: {pod.describe()}"
        if self.scheduled and not pod.started and time.monotonic() - self.since > start.seconds:
            return f"its pod did not start in {start}: {pod.describe()}"
        return None


@dataclass
class Gang:
    members: Sequence[Member]
    tag: str = ""
    running_since: float | None = None
    let_go_at: float | None = None
    outcomes: dict[str, Outcome] = field(default_factory=dict)

    @property
    def leader_address(self) -> str | None:
        leader = self.members[0].pod
        return dig(leader.obj, "status", "podIP") if leader else None

    def is_overdue(self, seconds: float) -> bool:
        if self.running_since is None and all(one.pod and one.pod.started for one in self.members):
            self.running_since = time.monotonic()
        return self.running_since is not None and time.monotonic() - self.running_since > seconds

    def is_over(self, seconds: float) -> bool:
        ended, crashed = all(one.ended for one in self.members), any(one.crashed for one in self.members)
        return ended or crashed or self.is_overdue(seconds)

    def conclude(self, untested: dict[str, str], seconds: float, read_log: Callable[[Pod], str]) -> None:
        crash = any(member.crashed for member in self.members)
        for member in self.members:
            self.outcomes[member.node] = Outcome(untested=untested.get(member.node, ""))
            if untested or not (member.pod and member.pod.started):
                continue
            try:
                outcome = self.outcomes[member.node] = Outcome.of(read_log(member.pod))
            except Inconclusive as error:
                self.outcomes[member.node].untested = f"its pod's log could not be read: {error}"
                continue
            if outcome.measured or outcome.untested:
                continue
            if member.crashed:
                ending = member.pod.describe().partition("; its log ends")[0]
                outcome.broken = f"{ending}: {last_line(outcome.log) or last_line(member.pod.text())}"
            elif member.ended:
                outcome.untested = f"the log of pod {member.pod.name} holds no result"
            elif not crash:
                met = "loading" in outcome.events or len(self.members) == 1
                outcome.broken = f"it did not {'finish' if met else 'meet the other ranks'} in {seconds:g} s"
