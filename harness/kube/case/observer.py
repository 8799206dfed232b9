"""One case's watches on the cluster, and waits that end early on a terminal state."""

import threading
import time
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from harness.core.errors import Failure, Inconclusive
from harness.core.target.policy import Deadline
from harness.core.timeline import Timeline
from harness.core.waiting import Overdue, poll, waiting_for
from harness.kube.api.client import KubeClient
from harness.kube.api.exec import PodProcess
from harness.kube.api.watch import Watch

T = TypeVar("T")


class Unanswered(Failure):
    """A controller did not answer. Like a missed deadline, this proves nothing after an outage."""


class Observer:
    poll = staticmethod(poll)  # for what offers no watch

    def __init__(self, client: KubeClient, timeline: Timeline) -> None:
        self.changed = threading.Condition()
        self.watches: list[tuple[str, Watch]] = []
        # Each is called on every change during every wait, and raises if the case cannot go on.
        self.guards: list[Callable[[], None]] = []
        # Each is called before a failure is described, and returns when what it follows is up to date.
        self.settlers: list[Callable[[], None]] = []
        self._client = client
        self._timeline = timeline
        self._gaps: list[str] = []
        self._gaps_matter = True
        self._began = time.monotonic()

    def watch(self, kind: str, path: str, selectors: dict[str, str], **callbacks: Any) -> Watch:
        watch = Watch(self._client, self.changed, path, selectors, on_gap=self._note_gap, **callbacks)
        self.watches.append((kind, watch))
        return watch

    def process_in(self, pod_path: str, container: str, command: Sequence[str]) -> PodProcess:
        return PodProcess(self._client, pod_path, container, command)

    def check(self) -> None:
        """For a poll: raises what would have ended a wait, such as the loss of a pod."""
        with self.changed:
            self._checked(lambda: None)

    def settle(self) -> None:
        """Watches race one another, and a watch can go silent without ending, so this reads afresh."""
        for _, watch in list(self.watches):
            watch.refresh()
        for settler in self.settlers:
            settler()

    def close(self) -> None:
        for _, watch in self.watches:
            watch.close()

    def wait(
        self,
        what: str,
        check: Callable[[], T | None],
        deadline: Deadline,
        last_seen: Callable[[], str],
        terminal: Callable[[], str | None] = lambda: None,
    ) -> T:
        """The first true value of `check`. `what` completes "waited for ..."."""

        def poll_once() -> tuple[T | None, str | None]:
            found = check()
            return found, None if found else terminal()

        seen = self._until(what, poll_once, any, deadline.seconds)
        if not seen[0]:
            self.settle()
            with self.changed:
                found, cause = self._checked(poll_once)
                if found:
                    return found
                if not (cause := cause or seen[1]):
                    raise self.unless_gap(Overdue(what, deadline, last_seen()))
            message = f"{cause[0].upper()}{cause[1:]}\nThat ended the wait for {what}."
            raise self.unless_gap(Failure(message, expected=what, observed=cause))
        return seen[0]

    def holds(self, claim: str, broken: Callable[[], str | None], span: Deadline) -> None:
        """Watch that something does not happen. `broken` says how it did."""
        gaps = len(self._gaps)
        if not (how := self._until(f"{span.seconds:g} s in which {claim}", broken, bool, span.seconds)):
            self.settle()
            with self.changed:
                how = self._checked(broken)
        if how:
            raise Failure(f"Expected that {claim}, but {how}", expected=claim, observed=how)
        if len(self._gaps) > gaps:
            raise Inconclusive(f"Could not tell whether {claim}: {self._gaps[-1]}.", code="watch_gap")

    def ignore_gaps(self) -> None:
        """For a case that has itself disturbed the server, and from here on judges only the present state.

        Later gaps are ignored too: the server ends a kind's watches some seconds after its CRD has changed.
        """
        self._gaps_matter = False
        self._gaps.clear()
        self._began = time.monotonic()

    def unless_gap(self, failure: Failure) -> Exception:
        """A failure that rests on something not happening stands only if nothing can have been missed."""
        outage = f"the API server failed for a while ({self._client.last_failed_call})"
        outages = [outage] * (self._client.last_outage > self._began)
        if doubt := next(iter(self._gaps + outages), None):
            return Inconclusive(f"Could not tell, because {doubt}. {failure}", code="watch_gap")
        return failure

    def _until(
        self, what: str, poll_once: Callable[[], T], enough: Callable[[T], object], seconds: float
    ) -> T:
        """What was last seen, once it is enough or the time is up."""
        end = time.monotonic() + seconds
        with waiting_for(what), self.changed:
            while not enough(seen := self._checked(poll_once)) and (left := end - time.monotonic()) > 0:
                self.changed.wait(min(left, 1))
            return seen

    def _checked(self, check: Callable[[], T]) -> T:
        for _, watch in self.watches:
            if watch.broken:
                raise Inconclusive(f"A watch was lost: {watch.broken}", code=watch.broken.code)
        for guard in self.guards:
            guard()
        return check()

    def _note_gap(self, why: str) -> None:
        if self._gaps_matter:
            self._gaps.append(why)
        self._timeline.note(why, kind="gap")
