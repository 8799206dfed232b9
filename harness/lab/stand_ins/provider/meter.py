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
    disk_gb: float
    _rate: float = 0
    _usd: float = 0
    _since: float = field(default_factory=time.monotonic)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def _charge(self, usd_per_hour: float | None = None) -> float:
        with self._lock:
            now = time.monotonic()
            self._usd += (now - self._since) / 3600 * self._rate
            self._since, self._rate = now, self._rate if usd_per_hour is None else usd_per_hour
            return self._usd

    def use_gpu(self, usd_per_hour: float) -> None:
        self._charge(usd_per_hour + self.disk_gb * DISK_USD_PER_GB_HOUR)

    def close(self) -> None:
        self._charge(0)

    def reading(self) -> dict[str, Any]:
        return {
            "provider": self.provider,
            "name": self.name,
            "usd": self._charge(),
            "running": self._rate > 0,
        }


class StandInMeter:
    def __init__(self) -> None:
        self._charges: list[RunningCharge] = []

    def open(self, provider: str, name: str, disk_gb: float) -> RunningCharge:
        charge = RunningCharge(provider, name, disk_gb)
        charge.use_gpu(0)
        self._charges.append(charge)
        return charge

    def readings(self) -> list[dict[str, Any]]:
        return [charge.reading() for charge in self._charges[:]]

    def usd(self, name: str) -> float:
        return float(sum(charge.reading()["usd"] for charge in self._charges[:] if charge.name == name))
