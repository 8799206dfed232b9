"""The nodes that run one job together, and when that is over."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from harness.core.errors import Failure, Inconclusive
from harness.core.support.nested import dig
from harness.core.target.policy import Deadline
from harness.kube.api.logs import LogExcerpt
from harness.kube.pods.pod import Pod


@dataclass
class Outcome:
    """Of one node. With neither facts nor a reason, it was let go because of another in its party."""

    facts: dict[str, Any] | None = None
    untested: str = ""  # nothing was learned about the node
    broken: str = ""  # the job crashed or hung
    log: str = ""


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
class Party:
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

    def conclude(self, untested: dict[str, str], seconds: float, read_log: Callable[[Pod], str]) -> None:
        crash = any(member.crashed for member in self.members)
        for member in self.members:
            outcome = self.outcomes[member.node] = Outcome(untested=untested.get(member.node, ""))
            if untested or not (member.pod and member.pod.started):
                continue
            try:
                outcome.log = read_log(member.pod)
            except Inconclusive as error:
                outcome.untested = f"its pod's log could not be read: {error}"
                continue
            excerpt = LogExcerpt()
            excerpt.add(outcome.log.encode())
            said = {event.get("event"): event for event in excerpt.events}
            if "measured" in said:
                outcome.facts = said["measured"]
            elif "unusable" in said:
                outcome.untested = said["unusable"]["why"]
            elif member.crashed:
                outcome.broken = (
                    f"{member.pod.describe().partition('; its log ends')[0]}: {_last_line(member, outcome)}"
                )
            elif member.ended:
                outcome.untested = f"the log of pod {member.pod.name} holds no result"
            elif not crash:
                stage = "finish" if "loading" in said or len(self.members) == 1 else "meet the other ranks"
                outcome.broken = f"it did not {stage} in {seconds:g} s"


def _last_line(member: Member, outcome: Outcome) -> str:
    assert member.pod
    return "".join((outcome.log.strip() or member.pod.text().strip()).splitlines()[-1:])[:400]
