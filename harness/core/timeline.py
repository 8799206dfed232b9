"""The steps of the running case and what the platform did during them.

A process runs one case at a time, so `step`, `record` and the rest find it without being told.
"""

import bisect
import json
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from contextvars import ContextVar
from typing import Any, Literal, TypeVar

from harness.core.errors import Failure, Inconclusive
from harness.core.results import Event, Metric, NotChecked, Step
from harness.core.secrets import redact
from harness.core.support.units import in_words
from harness.core.violations import Violations

MOST_OBSERVATIONS = 500
M = TypeVar("M", bound=Metric)
EventKind = Literal["mark", "begin", "end", "checkpoint", "gap"]


class Timeline:
    def __init__(
        self,
        attach: Callable[[str, str], None] = lambda name, text: None,
        guard: Callable[[], None] = lambda: None,
        is_written: Callable[[str], bool] = lambda name: False,
    ) -> None:
        self.attach = attach
        self.is_written = is_written  # whether the case's file spells out a step's whole name
        self.guard = guard  # raises when the case must stop; every wait calls it
        self.steps: list[Step] = []
        self.events: list[Event] = []
        self.metrics: dict[str, Metric] = {}
        self.timed_by_runner: set[str] = set()
        self.data: dict[str, Any] = {}
        self.former_names: dict[str, list[str]] = {}
        # What was seen to hold, for the record that a pass leaves.
        self.observed: list[str] = []
        self.not_checked: list[NotChecked] = []
        self.transcript: list[str] = []
        self.failed_step: str | None = None
        self.violations: dict[str, Sequence[str]] = {}  # by step, for those that the case went on from
        # Views follow along through these.
        self.on_step: Callable[[str], None] = lambda name: None
        self.on_wait: Callable[[str | None], None] = lambda what: None
        self.on_notice: Callable[[str], None] = lambda text: None
        self._start = time.monotonic()

    def now(self) -> float:
        return round(time.monotonic() - self._start, 3)

    def note(
        self, text: str, lane: str = "harness", kind: EventKind = "mark", *, at: float | None = None
    ) -> None:
        """`at` is for what is learned of only later."""
        event = Event(at=self.now() if at is None else round(at, 3), lane=lane, text=redact(text), kind=kind)
        bisect.insort(self.events, event, key=lambda one: one.at)

    def saw(self, what: str) -> None:
        if len(self.observed) < MOST_OBSERVATIONS:
            self.observed.append(f"{self.now():8.2f} s  {redact(what)[:400]}")

    def notice(self, text: str, lane: str = "harness") -> None:
        """A note that the user sees at once: trouble that may yet pass."""
        self.note(text, lane)
        self.on_notice(text)


_active: Timeline | None = None
_judging = ContextVar("judging", default=True)


def current() -> Timeline:
    """The running case's timeline. Outside a case (probes, `sweep`) it is one that nobody reads."""
    return _active or Timeline()


def activate(timeline: Timeline | None) -> None:
    global _active
    _active = timeline


@contextmanager
def step(
    name: str, metric: str | None = None, *, formerly: str | Sequence[str] = (), go_on: bool = False
) -> Iterator[None]:
    """`with step("..."):` holds one claim of the case, named so that it reads true when it holds.

    A failure, and a waiver for it, go by that name. `metric` records the step's seconds under that name.
    `formerly` gives its earlier names, which waivers may still use. With `go_on`, the `Violations` that it finds
    fail the case, and the later steps are still judged.
    """
    timeline = current()
    names = [formerly] if isinstance(formerly, str) else list(formerly)
    if (shown := redact(name)) != name and not timeline.is_written(name):
        name, names = shown, [name, *names]
    timeline.former_names[name] = names
    entry = Step(name=name, at=timeline.now())
    timeline.steps.append(entry)
    timeline.on_step(name)
    with suppress(Violations) if go_on else nullcontext():
        try:
            timeline.guard()
            yield
        except BaseException as ending:
            entry.ok = False
            if go_on and isinstance(ending, Violations):
                timeline.violations[name] = ending.each
            else:
                timeline.failed_step = timeline.failed_step or name
            raise
        finally:
            entry.seconds = round(timeline.now() - entry.at, 3)
    if entry.ok:
        timeline.saw(f"Held: {name}")
    if metric:
        timeline.metrics[metric] = entry.seconds
        timeline.timed_by_runner.add(metric)


def record(name: str, value: M) -> M:
    """Put a number, a flag or a text in the report as a metric, and hand it back.

    The target's `limits` can bound a number. The area's `metrics.yaml` gives it a label and a unit.
    """
    # JSON has no NaN or infinity.
    current().metrics[name] = str(value) if isinstance(value, float) and not math.isfinite(value) else value
    return value


def record_data(name: str, value: Any) -> None:
    """Put lists and mappings of plain values under the result's `data`, for a report section that draws them."""
    current().data[name] = json.loads(json.dumps(value), parse_constant=lambda text: str(float(text)))


def note(text: str, lane: str = "harness", kind: EventKind = "mark") -> None:
    """Put an event on the case's timeline. `lane` is its row, such as a job's name.

    The kinds `begin` and `end` bound a stretch of activity in that row.
    """
    current().note(text, lane, kind)


def attach(name: str, text: str) -> None:
    """Keep this text as the file `evidence/<id>/<name>` beside the report, with secrets masked."""
    current().attach(name, text)


def not_checked(check: str, reason: str, *, blocking: bool = False) -> None:
    """List a check that was left out, so that a pass does not claim it. The case goes on.

    `reason` says what would allow the check. With `blocking`, the run exits 3.
    """
    if (entry := NotChecked(check=check, reason=reason, blocking=blocking)) not in current().not_checked:
        current().not_checked.append(entry)


def expect(what: str, observed: object, expected: object) -> None:
    """Fail unless two values are equal. `what` names the value, and starts the message.

    `expect("The phase", phase, "Running")` fails with "The phase is 'Pending', not 'Running'". It judges nothing
    in a preview.
    """
    if _judging.get() and observed != expected:
        seen, wanted = _quoted(observed), _quoted(expected)
        if seen == wanted:  # they differ only in type
            seen, wanted = repr(observed), repr(expected)
        raise Failure(f"{what} is {seen}, not {wanted}", expected=expected, observed=observed)
    current().saw(f"{what} is {_quoted(observed)}, as expected")


@contextmanager
def unjudged() -> Iterator[None]:
    """For a preview, which observes nothing: `expect` lets all pass, in a case and in what it calls."""
    token = _judging.set(False)
    try:
        yield
    finally:
        _judging.reset(token)


def _quoted(value: object) -> str:
    return repr(str(value)) if isinstance(value, str) else in_words(value)


@contextmanager
def assumed(expectation: str) -> Iterator[None]:
    """`with assumed("..."):` holds checks that rest on what the vendor does not document.

    Breaking one is an `error` that quotes `expectation`, and not a `fail`.
    """
    try:
        yield
    except AssertionError as broken:
        message = f"An assumption that the vendor does not document did not hold: {expectation}. {broken}"
        raise Inconclusive(message, code="assumption") from None
