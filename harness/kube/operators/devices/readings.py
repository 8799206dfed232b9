"""Each device's use and memory, whichever vendor's exporter gives them and in whichever units."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from prometheus_client.parser import text_string_to_metric_families

from harness.core.errors import Failure
from harness.kube.operators.prometheus.queries import Series

# Each name with what turns it into percent or bytes, the best first. A MIG instance has only the engine's.
USE = {
    "DCGM_FI_DEV_GPU_UTIL": 1,
    "DCGM_FI_DEV_GPU_UTIL_RATIO": 100,
    "DCGM_FI_PROF_GR_ENGINE_ACTIVE": 100,
    "gpu_gfx_activity": 1,
    "amd_gpu_gfx_activity": 1,
}
MEMORY = {
    "DCGM_FI_DEV_FB_USED": 2**20,
    "DCGM_FI_DEV_FB_USED_BYTES": 1,
    "gpu_used_vram": 10**6,
    "amd_gpu_used_vram": 10**6,
}
EVERY_METRIC = f'__name__=~"{"|".join([*USE, *MEMORY])}"'
_DEVICE_LABELS = ("UUID", "serial_number", "gpu", "gpu_id", "GPU_I_ID", "gpu_partition_id")

LOAD_BYTES = 256 * 2**20
_IDLE_BELOW = 50  # percent
LEAST_RISE = 10  # percentage points


@dataclass(frozen=True)
class DeviceReading:
    """One device's `use` in percent, its `memory` in bytes, and its `pods` as `namespace/name`."""

    device: str
    use: float | None
    memory: float | None
    pods: frozenset[str]

    def __str__(self) -> str:
        use = "no use" if self.use is None else f"{self.use:.0f}% use"
        memory = "no memory figure" if self.memory is None else f"{self.memory / 2**20:.0f} MiB in use"
        return f"device {self.device} has {use} and {memory}"


def parse_exposition(text: str) -> list[Series]:
    wanted = "\n".join(line for line in text.splitlines() if line.startswith((*USE, *MEMORY)))
    try:
        samples = [sample for family in text_string_to_metric_families(wanted) for sample in family.samples]
    except ValueError as error:
        message = f"The exporter's page is not in Prometheus's format: {error}"
        raise Failure(message, observed=wanted[:500]) from None
    return [Series(sample.name, sample.labels, sample.value) for sample in samples]


def _pod_of(labels: Mapping[str, str]) -> str:
    """Prometheus keeps `pod` for the exporter itself, unless it was told to honour the exporter's labels."""
    prefix = "exported_" if labels.get("exported_pod") else ""
    namespace = labels.get(f"{prefix}namespace") or labels.get("namespace", "")
    return f"{namespace}/{labels[f'{prefix}pod']}" if labels.get(f"{prefix}pod") else ""


def _best(series: list[Series], scales: Mapping[str, int]) -> float | None:
    values = (each.value * scale for name, scale in scales.items() for each in series if each.name == name)
    return next((value for value in values if math.isfinite(value)), None)


def readings_of(series: Iterable[Series]) -> list[DeviceReading]:
    by_device: dict[str, list[Series]] = {}
    for each in series:
        device = "/".join(filter(None, map(each.labels.get, _DEVICE_LABELS)))
        if device and (each.name in USE or each.name in MEMORY):
            by_device.setdefault(device, []).append(each)
    return [_reading(device, own) for device, own in by_device.items()]


def _reading(device: str, series: list[Series]) -> DeviceReading:
    pods = frozenset(filter(None, (_pod_of(each.labels) for each in series)))
    return DeviceReading(device, _best(series, USE), _best(series, MEMORY), pods)


def is_whole(reading: DeviceReading) -> bool:
    return reading.use is not None and reading.memory is not None


def is_idle(reading: DeviceReading) -> bool:
    return is_whole(reading) and (reading.use or 0) < _IDLE_BELOW


def has_risen(idle: DeviceReading, now: DeviceReading) -> bool:
    more_use, more_memory = (now.use or 0) - (idle.use or 0), (now.memory or 0) - (idle.memory or 0)
    return more_use >= LEAST_RISE and more_memory >= LOAD_BYTES / 2


def has_fallen(idle: DeviceReading, loaded: DeviceReading, now: DeviceReading) -> bool:
    """Both are back by half of their rise. A figure that has merely vanished has not fallen."""
    return is_whole(now) and all(
        getattr(now, figure) <= (getattr(idle, figure) + getattr(loaded, figure)) / 2
        for figure in ("use", "memory")
    )
