"""The bill. A resource pays for its disk for as long as it exists, and for its GPU while that is in use."""

import threading
import time
from dataclasses import dataclass, field
from typing import Any

DISK_USD_PER_GB_HOUR = 0.0002


@dataclass
class RunningCharge:
    provider: str
    name: str
    resource_id: str
    disk_gb: float
    opened: float = field(default_factory=time.time)
    _gpu_rate: float = 0
    _gpu_hours: float = 0
    _gpu_usd: float = 0
    _disk_usd: float = 0
    _is_open: bool = True
    _since: float = field(default_factory=time.monotonic)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def _catch_up(self) -> None:
        now = time.monotonic()
        hours, self._since = (now - self._since) / 3600 * self._is_open, now
        self._gpu_hours += hours * bool(self._gpu_rate)
        self._gpu_usd += hours * self._gpu_rate
        self._disk_usd += hours * self.disk_gb * DISK_USD_PER_GB_HOUR

    def use_gpu(self, usd_per_hour: float) -> None:
        with self._lock:
            self._catch_up()
            self._gpu_rate = usd_per_hour

    def close(self) -> None:
        with self._lock:
            self._catch_up()
            self._is_open = False

    def reading(self) -> dict[str, Any]:
        with self._lock:
            self._catch_up()
            return {
                "provider": self.provider,
                "name": self.name,
                "id": self.resource_id,
                "opened": self.opened,
                "usd": self._gpu_usd + self._disk_usd,
                "gpu_usd": self._gpu_usd,
                "gpu_hours": self._gpu_hours,
                "running": self._is_open,
            }


class StandInMeter:
    def __init__(self) -> None:
        self._charges: list[RunningCharge] = []

    def open(self, provider: str, name: str, resource_id: str, disk_gb: float) -> RunningCharge:
        self._charges.append(charge := RunningCharge(provider, name, resource_id, disk_gb))
        return charge

    def readings(self) -> list[dict[str, Any]]:
        return [charge.reading() for charge in self._charges[:]]

    def usd(self, name: str) -> float:
        return float(sum(row["usd"] for row in self.readings() if row["name"] == name))
