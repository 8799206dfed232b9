"""Keeps calls within a vendor's rate limits, which count all of this machine's processes together."""

import json
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Generic, TypeVar

from filelock import FileLock

from harness.core.paths import state_dir

T = TypeVar("T")

# A turn further off than this was booked before the machine's clock started again.
_LONGEST_QUEUE = 300


def wait_turn(route: str, interval: float) -> None:
    """Return at least `interval` seconds after the turn that was last given for this route."""
    file = state_dir() / "pacing.json"
    file.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(file.with_suffix(".lock")).acquire(poll_interval=0.005):
        now, free_at = time.monotonic(), {}
        with suppress(FileNotFoundError, ValueError):
            booked = json.loads(file.read_text())
            free_at = {name: at for name, at in booked.items() if now < at < now + _LONGEST_QUEUE}
        turn = free_at.get(route, now)
        file.write_text(json.dumps(free_at | {route: turn + interval}))
    time.sleep(turn - now)


class RecentReplies(Generic[T]):
    """Lets a job's heartbeat be read more often than its provider may be asked."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._replies: dict[str, tuple[float, T]] = {}

    def get(self, key: str, ask: Callable[[], T]) -> T:
        if key not in self._replies or time.monotonic() > self._replies[key][0]:
            reply = ask()
            self._replies[key] = (time.monotonic() + self._seconds, reply)
        return self._replies[key][1]

    def forget(self, key: str) -> None:
        self._replies.pop(key, None)
