"""What both stand-ins stand on."""

import threading
import time
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from harness.lab.stand_ins.provider.containers import ContainerHost
from harness.lab.stand_ins.provider.meter import StandInMeter
from harness.lab.stand_ins.provider.rate_limits import CallLimits
from harness.lab.stand_ins.web_server import is_on

T = TypeVar("T")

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

    def __post_init__(self) -> None:
        self.limits = CallLimits(self.switches)
        self._saw_wrong_key = False

    def has(self, fault: str) -> bool:
        return is_on(self.switches, fault)

    @property
    def cold_start(self) -> float:
        """Seconds in which a job is really queued; more where a fault needs a cancel to find it so."""
        return 3 if self.has("cancelled-job-starts") or self.has("running-job-not-cancelled") else 0.6

    def accepts(self, authorization: str | None, key: str) -> bool:
        is_right = authorization == f"Bearer {key}"
        self._saw_wrong_key = self.has("wrong-key-locks-account") and (self._saw_wrong_key or not is_right)
        return (is_right and not self._saw_wrong_key) or (not authorization and self.has("no-key-accepted"))

    def charged(self, usd_per_hour: float) -> float:
        return usd_per_hour * (10 if self.has("overbilled") else 1)

    def posted_charges(self, provider: str) -> list[dict[str, Any]]:
        rows = (
            [] if self.has("bill-lags") else [r for r in self.meter.readings() if r["provider"] == provider]
        )
        share = 0.02 if self.has("bill-posted-in-part") else 1
        return [row | {name: row[name] * share for name in ("usd", "gpu_usd", "gpu_hours")} for row in rows]

    def unless(self, fault: str, action: Callable[[], None]) -> None:
        """Do it now, or under that fault only once the fault is over."""

        def later() -> None:
            while self.has(fault):
                time.sleep(_TICK)
            action()

        threading.Thread(target=later, daemon=True).start() if self.has(fault) else action()

    def page(self, rows: Sequence[T], limit: int = PAGE) -> tuple[Sequence[T], bool]:
        """The first page of these rows, and whether another follows."""
        size = min(limit, PAGE)
        rows = [] if self.has("nothing-listed") else rows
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
