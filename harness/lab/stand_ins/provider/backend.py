"""What both stand-ins stand on."""

import threading
import time
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from harness.lab.stand_ins.provider.containers import ContainerHost
from harness.lab.stand_ins.provider.meter import StandInMeter
from harness.lab.stand_ins.web_server import is_on

T = TypeVar("T")

COLD_START = 0.6  # seconds, in which a job is really queued
# Short, so that four resources already need a second page.
PAGE = 3
_TICK = 0.05


@dataclass
class ProviderBackend:
    host: ContainerHost
    switches: Path
    meter: StandInMeter = field(default_factory=StandInMeter)
    # Guards all state. Whoever changes something that another may wait for notifies it.
    changed: threading.Condition = field(default_factory=threading.Condition)

    def has(self, fault: str) -> bool:
        return is_on(self.switches, fault)

    def page(self, rows: Sequence[T], limit: int = PAGE) -> tuple[Sequence[T], bool]:
        """The first page of these rows, and whether another follows."""
        size = min(limit, PAGE)
        return rows[:size], len(rows) > size and not self.has("second-page-omitted")

    def keep_ticking(self, tick: Callable[[], None], has_work: Callable[[], object]) -> None:
        def loop() -> None:
            while True:
                with self.changed:
                    self.changed.wait_for(has_work)
                    try:
                        tick()
                    except Exception:
                        traceback.print_exc()
                time.sleep(_TICK)

        threading.Thread(target=loop, daemon=True).start()
