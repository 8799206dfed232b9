"""One case's eyes on the cluster: its watches, and waits that end early on a hopeless state."""

import threading
import time
from collections.abc import Callable
from typing import Any, TypeVar

from harness.core.errors import Failure, Inconclusive
from harness.core.target.policy import Deadline
from harness.core.timeline import Timeline
from harness.core.waiting import Overdue, waiting_for
from harness.kube.client import KubeClient
from harness.kube.watch import Watch

T = TypeVar("T")


class Unanswered(Failure):
    """A controller did not answer. Like a missed deadline, this proves nothing after an outage."""


class Observer:
    def __init__(self, client: KubeClient, timeline: Timeline) -> None:
        self.changed = threading.Condition()
        self.watches: list[tuple[str, Watch]] = []
        # Each is called on every change during every wait, and raises if the case cannot go on.
        self.guards: list[Callable[[], None]] = []
        self._client = client
        self._timeline = timeline
        self._gaps: list[str] = []
        self._began = time.monotonic()

    def watch(self, kind: str, path: str, selectors: dict[str, str], **callbacks: Any) -> Watch:
        watch = Watch(self._client, self.changed, path, selectors, on_gap=self._note_gap, **callbacks)
        self.watches.append((kind, watch))
        return watch

    def close(self) -> None:
        for _, watch in self.watches:
            watch.close()

    def wait(
        self,
        what: str,
        check: Callable[[], T | None],
        deadline: Deadline,
        last_seen: Callable[[], str],
        hopeless: Callable[[], str | None] = lambda: None,
    ) -> T:
        """The first true value of `check`. `what` completes "waited for ..."."""

        def settled() -> T | None:
            if found := check():
                return found
            if cause := hopeless():
                raise self.unless_gap(
                    Failure(f"Gave up waiting for {what}: {cause}", expected=what, observed=cause)
                )
            return None

        if found := self._until(what, settled, deadline.seconds):
            return found
        with self.changed:
            raise self.unless_gap(Overdue(what, deadline, last_seen()))

    def holds(self, claim: str, broken: Callable[[], str | None], span: Deadline) -> None:
        """Watch that something does not happen. `broken` says how it did."""
        gaps = len(self._gaps)
        if how := self._until(f"{span.seconds:g} s in which {claim}", broken, span.seconds):
            raise Failure(f"Expected that {claim}, but {how}", expected=claim, observed=how)
        if len(self._gaps) > gaps:
            raise Inconclusive(f"Could not tell whether {claim}: {self._gaps[-1]}.", code="watch_gap")

    def unless_gap(self, failure: Failure) -> Exception:
        """A failure that rests on something not happening stands only if nothing can have been missed."""
        outage = (
            "the API server stopped answering for a while" if self._client.last_outage > self._began else None
        )
        if doubt := next(iter(self._gaps), outage):
            return Inconclusive(f"Could not tell, because {doubt}. {failure}", code="watch_gap")
        return failure

    def _until(self, what: str, check: Callable[[], T | None], seconds: float) -> T | None:
        end = time.monotonic() + seconds
        with waiting_for(what), self.changed:
            while (left := end - time.monotonic()) > 0:
                if found := self._look(check):
                    return found
                self.changed.wait(min(left, 1))
        # A watch can go silent without ending, so time is called only on state that was read afresh.
        for _, watch in list(self.watches):
            watch.refresh()
        with self.changed:
            return self._look(check)

    def _look(self, check: Callable[[], T | None]) -> T | None:
        for _, watch in self.watches:
            if watch.broken:
                raise Inconclusive(f"A watch was lost: {watch.broken}", code=watch.broken.code)
        for guard in self.guards:
            guard()
        return check()

    def _note_gap(self, why: str) -> None:
        self._gaps.append(why)
        self._timeline.note(why, kind="gap")
