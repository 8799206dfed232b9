"""SIGINT and SIGTERM end the cases, and never the clean-up."""

import signal
import threading
from collections.abc import Callable


class Interruption:
    """The first signal raises KeyboardInterrupt, unless clean-up has begun. Later ones only call `on_signal`."""

    def __init__(self, on_signal: Callable[[], None] = lambda: None) -> None:
        self.signal: int | None = None
        self.cleaning_up = False
        self._on_signal = on_signal

    def install(self) -> None:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, self._handle)

    def _handle(self, number: int, frame: object) -> None:
        first, self.signal = self.signal is None, self.signal or number
        self._on_signal()
        if first and not self.cleaning_up:
            raise KeyboardInterrupt
