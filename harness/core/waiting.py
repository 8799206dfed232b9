"""Bounded polls, for what offers no watch."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from harness.core.errors import Failure
from harness.core.target.policy import Deadline
from harness.core.timeline import current

T = TypeVar("T")


class Overdue(Failure):
    """A deadline passed while the platform was being observed."""

    def __init__(self, what: str, deadline: Deadline, last_seen: str) -> None:
        message = f"Waited {deadline} for {what}. Last seen: {last_seen}"
        super().__init__(message, expected=what, observed=last_seen)
        self.what, self.deadline = what, deadline


@contextmanager
def waiting_for(what: str) -> Iterator[None]:
    """Tell the live view what the case is waiting for."""
    timeline = current()
    timeline.on_wait(what)
    try:
        yield
        timeline.saw(f"Waited for {what}")
    finally:
        timeline.on_wait(None)


def poll(
    what: str,
    read: Callable[[], T],
    until: Callable[[T], object],
    deadline: Deadline,
    *,
    terminal: Callable[[T], str | None] = lambda seen: None,
    describe: Callable[[T], str] = str,
    longest_pause: float = 5,
) -> T:
    """Read until the value is good. `what` completes "waited for ...".

    `terminal` returns the platform's own words when the value can never become good. An error from
    `read` ends the wait: retrying what is transient is the HTTP layer's job.
    """
    timeline, started = current(), time.monotonic()
    with waiting_for(what):
        while True:
            timeline.guard()
            # The clock is read first, so that only a read begun after the deadline can fail the case.
            waited = time.monotonic() - started
            seen = read()
            if until(seen):
                return seen
            if cause := terminal(seen):
                raise Failure(f"Gave up waiting for {what}: {cause}", expected=what, observed=describe(seen))
            if waited >= deadline.seconds:
                raise Overdue(what, deadline, describe(seen))
            # Pausing for a tenth of the time so far keeps short waits sharp and long ones polite.
            time.sleep(min(max(0.05, waited / 10), longest_pause, deadline.seconds - waited))
