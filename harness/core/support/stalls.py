"""Notices when this process stands still, so that the runner's time is not taken for the platform's."""

import threading
import time

_TICK = 0.2
# Shorter pauses are a busy machine's ordinary scheduling.
_SHORTEST_STALL = 1.0


class StallMeter:
    def __init__(self) -> None:
        self._stalled = 0.0
        self._last_tick = time.monotonic()
        self._lock = threading.Lock()
        self._stopped = threading.Event()
        threading.Thread(target=self._keep_ticking, daemon=True).start()

    def seconds(self) -> float:
        """How long the process has stood still since the meter was made."""
        with self._lock:
            now = time.monotonic()
            if now - self._last_tick > _TICK + _SHORTEST_STALL:
                self._stalled += now - self._last_tick
            self._last_tick = now
            return self._stalled

    def stop(self) -> None:
        self._stopped.set()

    def _keep_ticking(self) -> None:
        while not self._stopped.wait(_TICK):
            self.seconds()
