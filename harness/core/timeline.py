"""The steps of the running case and what the platform did during them.

A process runs one case at a time, so `step`, `record` and the rest find it without being told.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Literal, TypeVar

from harness.core.errors import Failure, Inconclusive
from harness.core.results import Event, Metric, NotChecked, Step
from harness.core.secrets import redact

M = TypeVar("M", bound=Metric)
EventKind = Literal["mark", "begin", "end", "checkpoint", "gap"]


class Timeline:
    def __init__(
        self,
        attach: Callable[[str, str], None] = lambda name, text: None,
        guard: Callable[[], None] = lambda: None,
    ) -> None:
        self.attach = attach
        self.guard = guard  # raises when the case must stop; every wait calls it
        self.steps: list[Step] = []
        self.events: list[Event] = []
        self.metrics: dict[str, Metric] = {}
        self.timed_by_runner: set[str] = set()
        self.not_checked: list[NotChecked] = []
        self.transcript: list[str] = []
        self.failed_step: str | None = None
        self.step_name: str | None = None
        # Views follow along through these: one is entered around each step, one told of each wait.
        self.step_watchers: list[Callable[[str], AbstractContextManager[object]]] = []
        self.on_wait: Callable[[str | None], None] = lambda what: None
        self.on_notice: Callable[[str], None] = lambda text: None
        self._start = time.monotonic()

    def now(self) -> float:
        return round(time.monotonic() - self._start, 3)

    def note(self, text: str, lane: str = "harness", kind: EventKind = "mark") -> None:
        self.events.append(Event(at=self.now(), lane=lane, text=redact(text), kind=kind))

    def notice(self, text: str, lane: str = "harness") -> None:
        """A note that the user sees at once: trouble that may yet pass."""
        self.note(text, lane)
        self.on_notice(text)


_active: Timeline | None = None


def current() -> Timeline:
    """The running case's timeline. Outside a case (probes, `sweep`) it is one that nobody reads."""
    return _active or Timeline()


def activate(timeline: Timeline | None) -> None:
    global _active
    _active = timeline


@contextmanager
def step(name: str, metric: str | None = None) -> Iterator[None]:
    """One claim of the case, named so that it reads true when it holds. `metric` records its seconds."""
    timeline = current()
    name = redact(name)
    entry = Step(name=name, at=timeline.now())
    timeline.steps.append(entry)
    outer, timeline.step_name = timeline.step_name, name
    with ExitStack() as watchers:
        for watcher in timeline.step_watchers:
            watchers.enter_context(watcher(name))
        try:
            timeline.guard()
            yield
        except BaseException:
            entry.ok = False
            timeline.failed_step = timeline.failed_step or name
            raise
        finally:
            entry.seconds = round(timeline.now() - entry.at, 3)
            timeline.step_name = outer
    if metric:
        timeline.metrics[metric] = entry.seconds
        timeline.timed_by_runner.add(metric)


def record(name: str, value: M) -> M:
    """Put a figure or a fact in the report, and hand it back."""
    # JSON has no NaN or infinity.
    current().metrics[name] = str(value) if isinstance(value, float) and not math.isfinite(value) else value
    return value


def note(text: str, lane: str = "harness", kind: EventKind = "mark") -> None:
    current().note(text, lane, kind)


def attach(name: str, text: str) -> None:
    current().attach(name, text)


def not_checked(check: str, reason: str) -> None:
    """Say that a check was left out, and what access would allow it."""
    if (entry := NotChecked(check=check, reason=reason)) not in current().not_checked:
        current().not_checked.append(entry)


def expect(what: str, observed: object, expected: object) -> None:
    """Fail unless two values are equal; `what` names the value."""
    if observed != expected:
        raise Failure(f"{what} is {observed!r}, not {expected!r}", expected=expected, observed=observed)


@contextmanager
def assumed(expectation: str) -> Iterator[None]:
    """Checks that rest on what the vendor does not document. Breaking one is an error, not a failure."""
    try:
        yield
    except AssertionError as broken:
        message = f"An assumption that the vendor does not document did not hold: {expectation}. {broken}"
        raise Inconclusive(message, code="assumption") from None
