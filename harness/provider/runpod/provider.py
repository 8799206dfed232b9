"""RunPod serverless: the v2 management API and the queue. A job gets an endpoint of its own."""

import json
import shlex
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import date
from typing import Any, ClassVar

from harness.core import Inconclusive, dig
from harness.core.clients.http import ApiError
from harness.core.target.provider import RunPodSettings
from harness.provider import BaseProvider, Context, GpuClass, Handle, JobSpec, Resource, State, Status
from harness.provider.interface.calls import Row, every_page, listed, unless_gone
from harness.provider.interface.contract import PostedBill, Workers
from harness.provider.interface.pacing import RecentReplies, wait_turn
from harness.provider.interface.spec import ServeSpec

_STATES = {
    "IN_QUEUE": State.QUEUED,
    "IN_PROGRESS": State.RUNNING,
    "COMPLETED": State.COMPLETED,
    "FAILED": State.FAILED,
    "CANCELLED": State.ENDED,
    "TIMED_OUT": State.ENDED,
}
_UNFINISHED = ("IN_QUEUE", "IN_PROGRESS")
# The management API allows a user 180 calls a minute and a few thousand an hour, and their own tools share that.
_MANAGEMENT_INTERVAL = 1.0
# Without these the worker exits, with no word to the job, if it dislikes its machine. C52 judges the GPU itself.
_NO_WORKER_CHECKS = {"RUNPOD_SKIP_AUTO_SYSTEM_CHECKS": "true", "RUNPOD_SKIP_GPU_CHECK": "true"}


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
        interval = _MANAGEMENT_INTERVAL / self.settings.rate_limit_factor
        self._api = context.api(pace=lambda _: wait_turn(self.settings.url, interval))
        self._summaries: RecentReplies[dict[str, int] | None] = RecentReplies(5 * interval)
        self._deleted: set[str] = set()
        self._queue = context.api(self.settings.queue_url)

    def _pools(self) -> dict[str, list[Row]]:
        query = {"include": "AVAILABILITY", "product": "SERVERLESS"}
        pools: dict[str, list[Row]] = {}
        for card in listed(self._api.call("GET", "/catalog/gpus", params=query, attempts=2), "gpus"):
            if card.get("pool"):
                pools.setdefault(card["pool"], []).append(card)
        return pools

    def cards(self, handle: Handle, gpu: str) -> list[GpuClass]:
        return [GpuClass(card["id"], card.get("memory") or 0) for card in self._pools().get(gpu, [])]

    def prices(self, gpu: str | None) -> dict[GpuClass, float | None]:
        prices = {}
        # A pool may hand out any of its cards, so it promises the least memory and the highest price.
        for pool, cards in self._pools().items():
            asked = [usd for card in cards if (usd := dig(card, "price", "serverless")) is not None]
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
        endpoint = handle.resource_id
        # The queue goes on answering for a deleted endpoint, with stale states or 409.
        if endpoint in self._deleted and self._summary(endpoint) is None:
            return Status(State.ENDED, "404: its endpoint is gone")
        job = self._on_job("GET", "status", handle)
        if job is None:
            return Status(State.ENDED, "404: the job has expired or its endpoint is gone")
        state = _STATES.get(job["status"])
        if state is None:
            raise ApiError(f"RunPod gave a job the unknown status {job['status']!r}")
        if state is State.QUEUED:
            return self._why_queued(endpoint)
        words = f"{job['status']}: {job['error']}" if job.get("error") else job["status"]
        return Status(state, words, job["output"] if isinstance(job.get("output"), dict) else {})

    def _on_job(self, method: str, verb: str, handle: Handle) -> Any:
        """None if the job or its endpoint is gone."""
        try:
            return unless_gone(self._queue, method, f"/{handle.resource_id}/{verb}/{handle.job_id}")
        except ApiError as error:
            if error.status == 409 and self._summary(handle.resource_id) is None:
                return None
            raise

    def _summary(self, endpoint: str) -> dict[str, int] | None:
        """Its workers, counted by state. The queue's `/health` promises only `idle` and `running`."""
        reply = unless_gone(self._api, "GET", f"/serverless/{endpoint}/workers")
        return reply and {state: count for state, count in reply["summary"].items() if state != "total"}

    def _why_queued(self, endpoint: str) -> Status:
        """Only the workers tell a crash loop from a lack of GPUs."""
        workers = self._summaries.get(endpoint, lambda: self._summary(endpoint)) or {}
        counts = ", ".join(f"{count} {state}" for state, count in workers.items() if count) or "none"
        state = State.QUEUED
        if not (workers.get("running") or workers.get("initializing")):
            troubles = (State.UNHEALTHY, State.THROTTLED)
            state = next((trouble for trouble in troubles if workers.get(trouble.value)), state)
        return Status(state, f"IN_QUEUE; workers: {counts}")

    def workers(self, handle: Handle) -> Workers:
        workers = self._api.call("GET", f"/serverless/{handle.resource_id}/workers")["summary"]
        return Workers(workers["running"], workers["initializing"], workers["throttled"], workers["idle"])

    def stop(self, handle: Handle) -> None:
        if not handle.job_id:
            return
        try:
            self._on_job("POST", "cancel", handle)
        except ApiError:
            # RunPod does not say how it answers the cancel of a job that is over.
            job = self._on_job("GET", "status", handle)
            if job and job["status"] in _UNFINISHED:
                raise

    def delete(self, resource_id: str) -> None:
        unless_gone(self._api, "DELETE", f"/serverless/{resource_id}")
        self._deleted.add(resource_id)

    def _endpoints(self) -> list[Row]:
        def page(cursor: str | None) -> tuple[list[Row], str | None]:
            reply = self._api.call("GET", "/serverless", params={"cursor": cursor} if cursor else None)
            rows, paging = listed(reply, "endpoints"), reply.get("pagination") or {}
            if paging.get("hasNextPage") and not paging.get("nextCursor"):
                raise ApiError("RunPod's listing has a next page and no cursor to it")
            return rows, paging["nextCursor"] if paging.get("hasNextPage") else None

        return list(every_page(page))

    def resources(self) -> list[Resource]:
        return [Resource(row["id"], row.get("name") or "") for row in self._endpoints()]

    def free_workers(self) -> int:
        taken: int = sum((row.get("workers") or {}).get("max", 0) for row in self._endpoints())
        return max(0, self.settings.worker_quota - taken)

    def bill(self, handle: Handle) -> PostedBill | None:
        query = {"serverlessId": handle.resource_id, "bucketSize": "hour", "lastN": 24}
        totals = self._api.call("GET", "/billing/serverless", params=query)["metadata"]["totals"]
        return PostedBill(totals["totalAmount"], totals["gpuAmount"]) if totals.get("gpuAmount") else None

    def preview(self, spec: JobSpec | ServeSpec) -> list[tuple[str, dict[str, Any]]]:
        calls = [(f"POST {self.settings.url}/serverless", self._endpoint(spec, spec.name))]
        if isinstance(spec, JobSpec):
            calls.append((f"POST {self.settings.queue_url}/ENDPOINT/run", self._job(spec)))
        return calls

    def _create(self, endpoint: dict[str, Any]) -> Handle:
        try:
            created = self._api.call("POST", "/serverless", endpoint, repeatable=False)["id"]
        except ApiError as error:
            if "quota" in str(error).lower() and error.status != 429:
                raise Inconclusive(
                    "The RunPod account's worker quota is full, so nothing can be judged. Lower the most "
                    f"workers of another endpoint, or raise the account's balance. {error}",
                    code="quota",
                ) from None
            created = self.created_despite(error, endpoint["name"]).id
        return Handle(self.context.name, created, endpoint["name"])

    def _endpoint(self, spec: JobSpec | ServeSpec, name: str) -> dict[str, Any]:
        env = spec.variables("runpod-train")
        if isinstance(spec, ServeSpec):
            module = {"name": spec.adapter, "path": spec.adapter_url, "base_model_name": spec.base_model}
            env = spec.variables("runpod-serve") | {
                "MODEL_NAME": spec.base_model,
                "ENABLE_LORA": "true",
                "LORA_MODULES": json.dumps([module]),
            }
        return {
            "name": name,
            "type": "QUEUE",
            "image": self.settings.image,
            "args": shlex.join(spec.command),
            "env": env | _NO_WORKER_CHECKS,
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
