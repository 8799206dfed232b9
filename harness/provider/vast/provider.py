"""Vast.ai: a market of machines. It has no job API, so an instance is one job, which reports to the bucket."""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from datetime import date
from typing import Any, ClassVar

from harness.core import Inconclusive
from harness.core.clients.http import ApiError
from harness.core.ownership.clock import HOSTED
from harness.core.target.provider import VastSettings
from harness.provider import BaseProvider, Context, GpuClass, Handle, JobSpec, Resource, State, Status
from harness.provider.interface.calls import Row, listed
from harness.provider.interface.contract import PostedBill
from harness.provider.interface.pacing import RecentReplies
from harness.provider.interface.spec import ServeSpec
from harness.provider.vast.api import READ_INTERVAL, VastApi
from harness.provider.vast.container import CRASHED, container

_STATES = {
    "running": State.RUNNING,
    "frozen": State.RUNNING,
    "rebooting": State.RUNNING,
    "stopped": State.ENDED,
    "exited": State.FAILED,
    "offline": State.FAILED,
    "unknown": State.FAILED,
}
_DAY = 86400


def _card(offer: Row) -> GpuClass:
    return GpuClass(offer["gpu_name"], round(offer["gpu_ram"] / 1024))


class Vast(BaseProvider[VastSettings]):
    # A market has no list price. These are round estimates, on the high side since they feed the cap.
    STATIC_PRICES_AS_OF = date(2026, 12, 1)
    STATIC_PRICES: ClassVar[Mapping[GpuClass, float]] = {
        GpuClass("RTX 3090", 24): 0.40,
        GpuClass("RTX 4090", 24): 0.70,
        GpuClass("A100 SXM4", 40): 1.50,
        GpuClass("H100 SXM", 80): 3.50,
    }

    def __init__(self, context: Context[VastSettings]) -> None:
        super().__init__(context)
        self._api = VastApi(context)
        self._rows = RecentReplies[Row | None](2 * READ_INTERVAL / self.settings.rate_limit_factor)
        self._rented: dict[str, GpuClass] = {}

    def _query(self, **filters: Any) -> dict[str, Any]:
        return {
            "rentable": {"eq": True},
            "verified": {"eq": True},
            "num_gpus": {"eq": 1},
            "reliability": {"gte": self.settings.min_reliability},
            "disk_space": {"gte": self.settings.disk_gb},
            "type": "on-demand",
            "order": [["dph_total", "asc"]],
            "allocated_storage": self.settings.disk_gb,
            "limit": 512,
            **filters,
        }

    def prices(self, gpu: str | None) -> dict[GpuClass, float]:
        query = self._query(gpu_name={"eq": gpu}, limit=1) if gpu else self._query()
        cheapest: dict[str, Row] = {}
        for offer in listed(self._api.call("POST", "/api/v0/bundles/", query, attempts=2), "offers"):
            cheapest.setdefault(offer["gpu_name"], offer)
        return {_card(offer): offer["dph_total"] for offer in cheapest.values()}

    def cards(self, handle: Handle, gpu: str) -> list[GpuClass]:
        return [self._rented[handle.resource_id]] if handle.resource_id in self._rented else []

    def _wanted(self, spec: JobSpec | ServeSpec) -> dict[str, Any]:
        return self._query(gpu_name={"eq": spec.gpu}, dph_total={"lte": spec.max_usd_per_hour}, limit=64)

    def start(self, spec: JobSpec, name: str, offers: Sequence[str], excluded: Collection[str]) -> Handle:
        market = listed(self._api.call("POST", "/api/v0/bundles/", self._wanted(spec)), "offers")
        for offer in market:
            machine, price = str(offer["machine_id"]), offer["dph_total"]
            allowed = machine not in excluded and (not offers or str(offer["id"]) in offers)
            if not allowed or price > spec.max_usd_per_hour:
                continue
            if instance := self._rent(offer, self._instance(spec, name)):
                self._rented[instance] = _card(offer)
                return Handle(self.context.name, instance, name, instance, machine, price)
        raise Inconclusive(
            f"Vast has no {spec.gpu} to rent at up to ${spec.max_usd_per_hour:.2f}/h: its {len(market)} offers "
            "were taken or left out. Raise provider.price_margin, or choose another provider.vast.gpu.",
            code="no_capacity",
        )

    def _rent(self, offer: Row, instance: dict[str, Any]) -> str | None:
        """The instance's id, or None if the offer has been taken or repriced since the search."""
        try:
            reply = self._api.call("PUT", f"/api/v0/asks/{offer['id']}/", instance, repeatable=False)
            return str(reply["new_contract"])
        except ApiError as error:
            if "no_such_ask" in str(error) or "invalid_price" in str(error):
                return None
            return self.created_despite(error, instance["label"]).id

    def _instance(self, spec: JobSpec, name: str) -> dict[str, Any]:
        return {
            "client_id": "me",
            "label": name,
            "image": self.settings.image,
            "disk": self.settings.disk_gb,
            "cancel_unavail": True,
            **container(spec, name, self.settings.url, self.context.deadline("provider.linger").seconds),
        }

    def status(self, handle: Handle, spec: JobSpec) -> Status:
        row = self._rows.get(handle.resource_id, lambda: self._row(handle.resource_id))
        # Read second: a container that has exited wrote its result first.
        if reported := self.reported_status(spec):
            return reported
        if row is None:
            return Status(State.ENDED, "the instance is gone")
        actual = row.get("actual_status")
        words = f"instance {actual or 'scheduled'} on machine {handle.machine_id}"
        words += f": {row['status_msg'].strip()}" if row.get("status_msg") else ""
        # Vast shows a container that was told to stop as `exited`.
        if row.get("intended_status") == "stopped" and actual != "running":
            return Status(State.ENDED, words)
        if CRASHED in (label := row.get("label") or ""):
            return Status(State.FAILED, f"{words}; the job crashed: {label.partition(CRASHED)[2]}")
        return Status(_STATES.get(str(actual), State.QUEUED), words)

    def _row(self, instance: str) -> Row | None:
        return self._api.on_instance("GET", instance, params={"owner": "me"}).get("instances")

    def stop(self, handle: Handle) -> None:
        self._api.on_instance("PUT", handle.resource_id, {"state": "stopped"})
        self._rows.forget(handle.resource_id)

    def delete(self, resource_id: str) -> None:
        self._api.on_instance("DELETE", resource_id)
        self._rows.forget(resource_id)

    def resources(self) -> list[Resource]:
        order = json.dumps([{"col": "id", "dir": "asc"}])
        rows = self._api.rows(
            "/api/v1/instances/", "instances", limit=25, select_filters="{}", order_by=order
        )
        return [Resource(str(row["id"]), row.get("label") or "") for row in rows]

    def bill(self, handle: Handle) -> PostedBill | None:
        today = int(HOSTED.now()) // _DAY * _DAY
        filters = {"day": {"gte": today - _DAY, "lte": today + _DAY}, "type": {"in": ["instance"]}}
        rows = self._api.rows("/api/v0/charges/", "results", select_filters=json.dumps(filters), limit=500)
        row = next((row for row in rows if row.get("source") == f"instance-{handle.resource_id}"), {})
        gpu = [item for item in row.get("items") or [] if item.get("type") == "gpu"]
        if not gpu:
            return None
        # As in "96.000 hours at $0.389/hour".
        rates = re.findall(r"\$(\d+\.?\d*)/h", " ".join(item.get("description") or "" for item in gpu))
        gpu_usd, rate = sum(item["amount"] for item in gpu), max(map(float, rates), default=None)
        return PostedBill(row["amount"], gpu_usd, rate, rounding=0.0005 * len(gpu))

    def preview(self, spec: JobSpec | ServeSpec) -> list[tuple[str, dict[str, Any]]]:
        if not isinstance(spec, JobSpec):
            return []
        return [
            (f"POST {self.settings.url}/api/v0/bundles/", self._wanted(spec)),
            (f"PUT {self.settings.url}/api/v0/asks/OFFER/", self._instance(spec, spec.name)),
        ]
