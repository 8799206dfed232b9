"""Vast's offers, and the instances rented from them."""

import itertools
import operator
import secrets
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from harness.lab.stand_ins.provider.backend import ProviderBackend
from harness.lab.stand_ins.provider.containers import Container
from harness.lab.stand_ins.provider.meter import RunningCharge
from harness.lab.stand_ins.provider.tampering import tampered_env
from harness.lab.stand_ins.web_server import read_switch

Row = dict[str, Any]

# Card, memory in MB, the lowest USD an hour, how many machines.
_STOCK = [("RTX 3090", 24576, 0.16, 8), ("RTX 4090", 24564, 0.34, 120), ("H100 SXM", 81559, 1.87, 4)]
_TESTS: dict[str, Callable[[Any, Any], bool]] = {
    "eq": operator.eq,
    "neq": operator.ne,
    "gt": operator.gt,
    "gte": operator.ge,
    "lt": operator.lt,
    "lte": operator.le,
    "in": lambda value, choices: value in choices,
    "notin": lambda value, choices: value not in choices,
}


def matches(row: Row, filters: Mapping[str, Mapping[str, Any]]) -> bool:
    """Raises KeyError for a field or a test that does not exist."""

    def like(value: Any, wanted: Any) -> Any:
        # Vast's own client sends numbers as text.
        return float(wanted) if isinstance(wanted, str) and isinstance(value, int | float) else wanted

    return all(
        _TESTS[test](row[name], like(row[name], wanted))
        for name, tests in filters.items()
        for test, wanted in tests.items()
    )


@dataclass
class Instance:
    id: int
    offer: Row
    request: Row
    charge: RunningCharge
    client: str
    actual: str | None = None
    intended: str = "running"
    message: str | None = None
    created: float = field(default_factory=time.time)
    booked: float = field(default_factory=time.monotonic)
    container: Container | None = None
    key: str = field(default_factory=lambda: secrets.token_hex(20))  # for this instance alone
    seems_stopped: bool = False
    delete_ignored: bool = False

    def view(self) -> Row:
        return {
            **self.offer,
            "id": self.id,
            "label": self.request.get("label"),
            "image_uuid": self.request["image"],
            "actual_status": "stopped" if self.seems_stopped else self.actual,
            "intended_status": self.intended,
            "status_msg": self.message,
            "start_date": self.created,
            "extra_env": list(self.request["env"].items()),
        }


class Market:
    """Call its methods with `backend.changed` held."""

    def __init__(self, backend: ProviderBackend) -> None:
        self.backend = backend
        self.instances: dict[int, Instance] = {}
        self._ids = itertools.count(20_000_001)
        cards = [
            (name, memory, usd + rank / 1000) for name, memory, usd, count in _STOCK for rank in range(count)
        ]
        self._offers: list[Row] = [
            {
                "id": 9001 + n,
                "machine_id": 501 + n,
                "gpu_name": name,
                "gpu_ram": memory,
                "dph_total": round(usd, 3),
            }
            | {"num_gpus": 1, "reliability": 0.99, "disk_space": 200, "verified": True, "external": False}
            | {"score": 1 / usd}
            for n, (name, memory, usd) in enumerate(cards)
        ]
        backend.keep_ticking(self._tick, lambda: self.instances)

    def offers(self) -> list[Row]:
        taken = {instance.offer["id"] for instance in self.instances.values()}
        free = "RTX 3090" if self.backend.has("priced-zero") else ""
        bare = "RTX 3090" if self.backend.has("memory-zero") else ""
        withdrawn = "RTX 4090" if self.backend.has("class-withdrawn") else ""
        return [
            offer
            | ({"gpu_ram": 0} if offer["gpu_name"] == bare else {})
            | {"rented": offer["id"] in taken, "rentable": offer["id"] not in taken}
            | ({"dph_total": 0} if offer["gpu_name"] == free else {})
            for offer in self._offers
            if offer["gpu_name"] != withdrawn
        ]

    def rent(self, offer: Row, request: Row, client: str) -> Instance:
        number = next(self._ids)
        charge = self.backend.meter.open("vast", request.get("label") or "", str(number), request["disk"])
        instance = Instance(number, offer, request, charge, client)
        self.instances[instance.id] = instance
        self.backend.changed.notify_all()
        return instance

    def halt(self, instance: Instance, actual: str | None) -> None:
        if instance.container:
            instance.container.kill()
        instance.container, instance.actual = None, actual
        instance.charge.use_gpu(0)

    def restart(self, instance: Instance) -> None:
        self.halt(instance, None)
        instance.intended, instance.booked = "running", time.monotonic()

    def destroy(self, instance: Instance) -> None:
        if instance.container:
            self.backend.unless("destroy-leaves-worker", instance.container.kill)
        self.backend.unless("bill-continues", instance.charge.close)
        instance.container = None
        del self.instances[instance.id]

    def _tick(self) -> None:
        broken = (read_switch(self.backend.switches, "broken-machines") or "").split()
        for instance in self.instances.values():
            if instance.actual is None:
                instance.actual = "loading"
            elif (
                instance.actual == "loading" and time.monotonic() - instance.booked > self.backend.cold_start
            ):
                if str(instance.offer["machine_id"]) in broken:
                    instance.actual, instance.message = "offline", "the host stopped answering"
                else:
                    self._boot(instance)
            elif instance.container and not instance.container.is_running():
                instance.message = instance.container.last_words()
                self.halt(instance, "exited")

    def _boot(self, instance: Instance) -> None:
        request = instance.request
        argv = [*filter(None, [request.get("onstart")]), *(request.get("args") or [])]
        argv = ["false"] if self.backend.has("worker-crashes") else argv

        def drop() -> None:
            with self.backend.changed:
                self.halt(instance, "offline")

        env = tampered_env(self.backend, request["env"], lambda: instance.id in self.instances, drop)
        own = {"CONTAINER_ID": str(instance.id), "CONTAINER_API_KEY": instance.key}
        instance.container = self.backend.host.run(f"vast-{instance.id}", argv, env | own)
        instance.actual = "running"
        instance.charge.use_gpu(self.backend.charged(instance.offer["dph_total"]))
