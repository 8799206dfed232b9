"""RunPod serverless: the v2 management API and the queue. A job gets an endpoint of its own."""

import json
import shlex
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import date
from typing import Any, ClassVar

from harness.core.http import Api, ApiError
from harness.core.target.provider import RunPodSettings
from harness.provider.interface.base import BaseProvider, Prices
from harness.provider.interface.context import Context
from harness.provider.interface.contract import GpuClass, GpuResource, Handle, JobState, Status, Workers
from harness.provider.interface.paging import every_page, listed
from harness.provider.interface.spec import JobSpec, ServeSpec

_STATES = {
    "IN_QUEUE": JobState.QUEUED,
    "IN_PROGRESS": JobState.RUNNING,
    "COMPLETED": JobState.COMPLETED,
    "FAILED": JobState.FAILED,
    "CANCELLED": JobState.ENDED,
    "TIMED_OUT": JobState.ENDED,
}


def _unless_gone(api: Api, method: str, path: str) -> Any:
    try:
        return api.call(method, path)
    except ApiError as error:
        if error.status == 404:
            return None
        raise


class RunPod(BaseProvider[RunPodSettings]):
    STATIC_PRICES_AS_OF = date(2026, 12, 1)
    STATIC_PRICES: ClassVar[Mapping[GpuClass, float]] = {
        GpuClass("AMPERE_16", 16): 0.58,
        GpuClass("AMPERE_24", 24): 0.68,
        GpuClass("ADA_24", 24): 1.12,
        GpuClass("AMPERE_48", 48): 1.22,
        GpuClass("ADA_48_PRO", 48): 1.91,
        GpuClass("AMPERE_80", 80): 2.74,
        GpuClass("ADA_80_PRO", 80): 4.18,
        GpuClass("HOPPER_141", 141): 5.58,
    }

    def __init__(self, context: Context[RunPodSettings]) -> None:
        super().__init__(context)
        self._api = context.api()
        self._queue = context.api(self.settings.queue_url)

    def prices(self, gpu: str | None) -> Prices:
        query = {"include": "AVAILABILITY", "product": "SERVERLESS"}
        pools: dict[str, list[dict[str, Any]]] = {}
        for card in listed(self._api.call("GET", "/catalog/gpus", params=query, attempts=2), "gpus"):
            if card.get("pool"):
                pools.setdefault(card["pool"], []).append(card)
        prices = {}
        # A pool may hand out any of its cards, so it promises the least memory and the highest price.
        for pool, cards in pools.items():
            asked = [
                usd for card in cards if (usd := (card.get("price") or {}).get("serverless")) is not None
            ]
            prices[GpuClass(pool, min(card.get("memory") or 0 for card in cards))] = max(asked, default=None)
        return prices

    def start(self, spec: JobSpec, name: str, offers: Sequence[str], excluded: Collection[str]) -> Handle:
        return self.enqueue(self._create(self._endpoint(spec, name)), spec)

    def enqueue(self, handle: Handle, spec: JobSpec) -> Handle:
        job = self._queue.call("POST", f"/{handle.resource_id}/run", self._job(spec), repeatable=False)
        return replace(handle, job_id=job["id"])

    def serve(self, spec: ServeSpec) -> Handle:
        return self._create(self._endpoint(spec, spec.name))

    def openai_url(self, handle: Handle) -> str:
        return f"{self.settings.queue_url}/{handle.resource_id}/openai/v1"

    def status(self, handle: Handle, spec: JobSpec) -> Status:
        job = _unless_gone(self._queue, "GET", f"/{handle.resource_id}/status/{handle.job_id}")
        if job is None:
            return Status(JobState.ENDED, "404: the job has expired or its endpoint is gone")
        state = _STATES.get(job["status"])
        if state is None:
            raise ApiError(f"RunPod gave a job the unknown status {job['status']!r}")
        if state is JobState.QUEUED:
            return self._why_queued(handle)
        words = f"{job['status']}: {job['error']}" if job.get("error") else job["status"]
        return Status(state, words, job["output"] if isinstance(job.get("output"), dict) else {})

    def _why_queued(self, handle: Handle) -> Status:
        """Only the workers tell a crash loop from a lack of GPUs."""
        workers = self._queue.call("GET", f"/{handle.resource_id}/health")["workers"]
        counts = ", ".join(f"{count} {state}" for state, count in workers.items() if count) or "none"
        state = JobState.QUEUED
        if not (workers.get("running") or workers.get("initializing")):
            troubles = (JobState.UNHEALTHY, JobState.THROTTLED)
            state = next((trouble for trouble in troubles if workers.get(trouble.value)), state)
        return Status(state, f"IN_QUEUE; workers: {counts}")

    def workers(self, handle: Handle) -> Workers:
        # An `idle` worker is a standby that RunPod keeps at its own cost.
        workers = self._queue.call("GET", f"/{handle.resource_id}/health")["workers"]
        return Workers(workers["running"], workers["initializing"])

    def stop(self, handle: Handle) -> None:
        if handle.job_id:
            _unless_gone(self._queue, "POST", f"/{handle.resource_id}/cancel/{handle.job_id}")

    def delete(self, resource_id: str) -> None:
        _unless_gone(self._api, "DELETE", f"/serverless/{resource_id}")

    def resources(self) -> list[GpuResource]:
        def page(cursor: str | None) -> tuple[list[dict[str, Any]], str | None]:
            reply = self._api.call("GET", "/serverless", params={"cursor": cursor} if cursor else None)
            rows, paging = listed(reply, "endpoints"), reply.get("pagination") or {}
            if paging.get("hasNextPage") and not paging.get("nextCursor"):
                raise ApiError("RunPod's listing has a next page and no cursor to it")
            return rows, paging["nextCursor"] if paging.get("hasNextPage") else None

        return [GpuResource(row["id"], row.get("name") or "") for row in every_page(page)]

    def preview(self, spec: JobSpec | ServeSpec) -> list[tuple[str, dict[str, Any]]]:
        calls = [(f"POST {self.settings.url}/serverless", self._endpoint(spec, spec.name))]
        if isinstance(spec, JobSpec):
            calls.append((f"POST {self.settings.queue_url}/ENDPOINT/run", self._job(spec)))
        return calls

    def _create(self, endpoint: dict[str, Any]) -> Handle:
        try:
            created = self._api.call("POST", "/serverless", endpoint, repeatable=False)["id"]
        except ApiError as error:
            created = self.created_despite(error, endpoint["name"]).id
        return Handle(self.context.name, created, endpoint["name"])

    def _endpoint(self, spec: JobSpec | ServeSpec, name: str) -> dict[str, Any]:
        env = spec.variables("runpod-train")
        if isinstance(spec, ServeSpec):
            module = {"name": spec.adapter, "path": spec.adapter_url, "base_model_name": spec.base_model}
            serving = {
                "MODEL_NAME": spec.base_model,
                "ENABLE_LORA": "true",
                "LORA_MODULES": json.dumps([module]),
            }
            env = spec.variables("runpod-serve") | serving
        return {
            "name": name,
            "type": "QUEUE",
            "image": self.settings.image,
            "args": shlex.join(spec.command),
            "env": env,
            "disk": self.settings.disk_gb,
            "gpu": {"pools": [spec.gpu], "count": 1},
            "scaling": {"type": "QUEUE_DELAY", "queueDelay": 1},
            "workers": {"min": 0, "max": 1, "idleTimeout": round(self.settings.idle_timeout)},
            "timeout": round(spec.limits.job.seconds * 1000),
            "flashboot": "OFF",
        }

    def _job(self, spec: JobSpec) -> dict[str, Any]:
        # These two stop a worker from billing even if the harness is killed and nobody sweeps.
        longest = round(spec.limits.job.seconds * 1000)
        return {
            "input": {"order": spec.order_url},
            "policy": {"executionTimeout": longest, "ttl": 2 * longest},
        }
