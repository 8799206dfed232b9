"""The vendors' two kinds of rate limit, on a clock that runs fast so that the lab stays quick."""

import threading
import time
from collections import defaultdict, deque
from collections.abc import Hashable
from pathlib import Path

from harness.lab.stand_ins.web_server import read_switch

FACTOR = 50


class CallLimits:
    def __init__(self, switches: Path) -> None:
        self._switches = switches
        self._lock = threading.Lock()
        self._last: dict[Hashable, float] = {}
        self._barred_until: dict[Hashable, float] = {}
        self._recent: dict[Hashable, deque[float]] = defaultdict(deque)

    def scaled(self, seconds: float) -> float:
        return seconds / float(read_switch(self._switches, "rate-limit-factor") or FACTOR)

    def is_too_soon(self, caller: Hashable, interval: float, penalty: float = 0) -> bool:
        """A least interval between calls. Breaking it bars the caller for `penalty`."""
        with self._lock:
            now = time.monotonic()
            if now < self._barred_until.get(caller, now):
                return True
            if caller in self._last and now - self._last[caller] < self.scaled(interval):
                self._barred_until[caller] = now + self.scaled(penalty)
                return True
            self._last[caller] = now
            return False

    def wait_for_room(self, caller: Hashable, calls: int, seconds: float) -> float:
        """So many calls in a window. Gives the seconds until this one would fit, or 0 and counts it."""
        with self._lock:
            now, window, recent = time.monotonic(), self.scaled(seconds), self._recent[caller]
            while recent and recent[0] <= now - window:
                recent.popleft()
            if len(recent) >= calls:
                return recent[0] + window - now
            recent.append(now)
            return 0
