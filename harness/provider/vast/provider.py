"""Vast.ai: a market of machines. It has no job API, so an instance is one job, which reports to the bucket."""

import json
from collections.abc import Collection, Mapping, Sequence
from datetime import date
from typing import Any, ClassVar

import httpx

from harness.core.errors import Inconclusive
from harness.core.http import ApiError, plain_error
from harness.core.target.provider import VastSettings
from harness.provider.interface.base import BaseProvider, Prices
from harness.provider.interface.context import Context
from harness.provider.interface.contract import GpuClass, GpuResource, Handle, JobState, Status
from harness.provider.interface.paging import Row, every_page, listed
from harness.provider.interface.spec import JobSpec, ServeSpec

_STATES = {
    "running": JobState.RUNNING,
    "frozen": JobState.RUNNING,
    "rebooting": JobState.RUNNING,
    "stopped": JobState.ENDED,
    "exited": JobState.FAILED,
    "offline": JobState.FAILED,
    "unknown": JobState.FAILED,
}


def _error_of(response: httpx.Response) -> ApiError:
    error = plain_error(response)
    # A bad key can come as 404, which must never read as "gone".
    if "auth_error" in response.text:
        return ApiError(str(error), 401)
    if "search_quota_exceeded" in response.text:
        error.transient = False  # it lasts until midnight
    return error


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
        self._api = context.api(error_of=_error_of)

    def _call(self, method: str, path: str, body: Any = None, **options: Any) -> Any:
        reply = self._api.call(method, path, body, **options)
        if not isinstance(reply, dict) or reply.get("success") is False:
            words = json.dumps(reply)[:500]
            raise ApiError(f"{method} {path}: HTTP 200: {words}", 401 if "auth_error" in words else 200)
        return reply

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

    def prices(self, gpu: str | None) -> Prices:
        query = self._query(gpu_name={"eq": gpu}, limit=1) if gpu else self._query()
        cheapest: dict[str, Row] = {}
        for offer in listed(self._call("POST", "/api/v0/bundles/", query, attempts=2), "offers"):
            cheapest.setdefault(offer["gpu_name"], offer)
        return {GpuClass(name, round(o["gpu_ram"] / 1024)): o["dph_total"] for name, o in cheapest.items()}

    def _wanted(self, spec: JobSpec | ServeSpec) -> dict[str, Any]:
        return self._query(gpu_name={"eq": spec.gpu}, dph_total={"lte": spec.max_usd_per_hour}, limit=64)

    def start(self, spec: JobSpec, name: str, offers: Sequence[str], excluded: Collection[str]) -> Handle:
        market = listed(self._call("POST", "/api/v0/bundles/", self._wanted(spec)), "offers")
        for offer in market:
            machine, price = str(offer["machine_id"]), offer["dph_total"]
            if (
                machine in excluded
                or price > spec.max_usd_per_hour
                or (offers and str(offer["id"]) not in offers)
            ):
                continue
            if instance := self._rent(offer, self._instance(spec, name)):
                return Handle(self.context.name, instance, name, instance, machine, price)
        raise Inconclusive(
            f"Vast has no {spec.gpu} to rent at up to ${spec.max_usd_per_hour:.2f}/h: its {len(market)} offers "
            "were taken or left out. Raise provider.price_margin, or choose another provider.vast.gpu.",
            code="no_capacity",
        )

    def _rent(self, offer: Row, instance: dict[str, Any]) -> str | None:
        """The instance's id, or None if somebody else took the offer first."""
        try:
            return str(
                self._call("PUT", f"/api/v0/asks/{offer['id']}/", instance, repeatable=False)["new_contract"]
            )
        except ApiError as error:
            if "no_such_ask" in str(error):
                return None
            return self.created_despite(error, instance["label"]).id

    def _instance(self, spec: JobSpec, name: str) -> dict[str, Any]:
        return {
            "client_id": "me",
            "label": name,
            "image": self.settings.image,
            "disk": self.settings.disk_gb,
            "env": spec.env,
            "runtype": "args",
            "onstart": spec.command[0],
            "args": spec.command[1:],
            "cancel_unavail": True,
        }

    def status(self, handle: Handle, spec: JobSpec) -> Status:
        row = self._on_instance("GET", handle.resource_id, params={"owner": "me"}).get("instances")
        # Read second: a container that has exited wrote its result first.
        if reported := self.reported_status(spec):
            return reported
        if row is None:
            return Status(JobState.ENDED, "the instance is gone")
        actual = row.get("actual_status")
        words = f"instance {actual or 'scheduled'} on machine {handle.machine_id}"
        words += f": {row['status_msg'].strip()}" if row.get("status_msg") else ""
        # Vast shows a container that was told to stop as `exited`.
        if row.get("intended_status") == "stopped" and actual != "running":
            return Status(JobState.ENDED, words)
        return Status(_STATES.get(actual, JobState.QUEUED), words)

    def stop(self, handle: Handle) -> None:
        self._on_instance("PUT", handle.resource_id, {"state": "stopped"})

    def delete(self, resource_id: str) -> None:
        self._on_instance("DELETE", resource_id)

    def _on_instance(self, method: str, instance: str, body: Any = None, **options: Any) -> Any:
        try:
            return self._call(method, f"/api/v0/instances/{instance}/", body, **options)
        except ApiError as error:
            if "no_such_instance" in str(error):
                return {}
            raise

    def resources(self) -> list[GpuResource]:
        def page(token: str | None) -> tuple[list[Row], str | None]:
            query = {
                "limit": 25,
                "select_filters": "{}",
                "order_by": json.dumps([{"col": "id", "dir": "asc"}]),
            }
            reply = self._call(
                "GET", "/api/v1/instances/", params=query | ({"after_token": token} if token else {})
            )
            return listed(reply, "instances"), reply.get("next_token")

        return [GpuResource(str(row["id"]), row.get("label") or "") for row in every_page(page)]

    def preview(self, spec: JobSpec | ServeSpec) -> list[tuple[str, dict[str, Any]]]:
        if not isinstance(spec, JobSpec):
            return []
        return [
            (f"POST {self.settings.url}/api/v0/bundles/", self._wanted(spec)),
            (f"PUT {self.settings.url}/api/v0/asks/OFFER/", self._instance(spec, spec.name)),
        ]
