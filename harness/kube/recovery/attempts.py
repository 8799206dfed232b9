"""One run of a rank's container, with the time of each step that it logged."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from harness.core.secrets import redact
from harness.core.support.text import shortened
from harness.kube.api.client import KubeError
from harness.kube.api.logs import PodLog
from harness.kube.objects import Object
from harness.kube.pods.cluster import Cluster
from harness.kube.pods.pod import Pod

# A log line's step and its loss or digest, if it has them.
StateReader = Callable[[str], tuple[int, str] | None]
_MOST_SAMPLES = 100_000
_LONGEST_LINE = 64 * 1024
_TAIL_LINES = 8
_TIME_TO_EXIT = 5  # seconds, after its last words


class NodeClock:
    """Turns a node's stamps into the runner's monotonic time, by the line that arrived soonest.

    So neither a node's wrong clock nor a log that is read late changes a figure.
    """

    def __init__(self) -> None:
        self._offset = float("inf")

    def saw(self, stamp: float) -> None:
        self._offset = min(self._offset, time.monotonic() - stamp)

    def at(self, stamp: float) -> float:
        return stamp + self._offset


@dataclass(frozen=True, slots=True)
class Sample:
    step: int
    state: str
    stamp: float
    clock: NodeClock

    @property
    def at(self) -> float:
        return self.clock.at(self.stamp)


@dataclass(eq=False)
class Attempt:
    """`began` and `over_at` are when the runner saw it run, and saw it end or its pod deleted."""

    pod: Pod
    clock: NodeClock
    began: float = field(default_factory=time.monotonic)
    over_at: float | None = None
    ending: Object | None = None
    crashed: bool = False  # it ended badly before anybody deleted its pod
    samples: list[Sample] = field(default_factory=list)
    last_words: float | None = None  # the stamp of its last line, unless that is a step's
    log: "AttemptLog | None" = None

    @property
    def stopped_at(self) -> float | None:
        """A busy kubelet tells of an end late, and in whole seconds. Its last words may date that better."""
        if not self.over_at:
            return None
        finished = (self.ending or {}).get("finishedAt")
        stamped = (
            self.clock.at(datetime.fromisoformat(finished).timestamp() + 1) if finished else self.over_at
        )
        ended, spoke = min(self.over_at, stamped), self.last_words and self.clock.at(self.last_words)
        return spoke if spoke and 0 < ended - spoke < _TIME_TO_EXIT else ended

    def text(self) -> str:
        read, message = self.log.excerpt.text() if self.log else "", (self.ending or {}).get("message", "")
        return read if message.strip()[-200:] in read else f"{read}{message}"

    def shown_log(self) -> str:
        return self.pod.withheld or redact(self.text())

    def tail(self) -> list[str]:
        return [shortened(line, 300) for line in self.shown_log().strip().splitlines()[-_TAIL_LINES:]]


class AttemptLog(PodLog):
    def __init__(self, cluster: Cluster, attempt: Attempt, read_state: StateReader) -> None:
        self._attempt, self._read_state, self._last = attempt, read_state, b""
        path = cluster.path("Pod", attempt.pod.name)
        super().__init__(
            cluster.client, cluster.observer.changed, path, attempt.pod.container, lambda _: None
        )

    def _chunks(
        self, path: str, silence: float | None, unwanted: Callable[[], bool] = bool, /, **query: Any
    ) -> Iterator[bytes]:
        rest, known = b"", self._last
        # The server serves whichever container runs now, and only this one has the last line that was read.
        unproven = bool(known) and self._attempt.pod.obj["spec"].get("restartPolicy") != "Never"
        for chunk in super()._chunks(path, silence, unwanted, **query):
            *lines, rest = (rest[:_LONGEST_LINE] + chunk).split(b"\n")
            with self._changed:
                for stamp, _, text in (line.partition(b" ") for line in lines):
                    unproven = unproven and stamp != known
                    if stamp > known and unproven:
                        raise KubeError(f"GET {path}", 404, "the container has been restarted")
                    if stamp > known and stamp[:4].isdigit():
                        self._take(stamp, text.decode(errors="replace"))
            yield chunk

    def _take(self, stamp: bytes, line: str) -> None:
        attempt, at, self._last = self._attempt, datetime.fromisoformat(stamp.decode()).timestamp(), stamp
        attempt.clock.saw(at)
        states = list(filter(None, map(self._read_state, line.split("\r"))))
        attempt.last_words = None if states else at
        if len(attempt.samples) < _MOST_SAMPLES:
            attempt.samples += [Sample(step, state, at, attempt.clock) for step, state in states]
