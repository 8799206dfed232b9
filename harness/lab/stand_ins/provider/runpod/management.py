"""RunPod's management API, v2."""

from datetime import UTC, datetime
from typing import Any, Literal

from flask import Blueprint, request
from flask.typing import ResponseReturnValue
from pydantic import BaseModel, Field, ValidationError

from harness.lab.stand_ins.provider.runpod.account import CATALOG, POOL_RATES, Account, ServerlessEndpoint
from harness.lab.stand_ins.provider.runpod.web import endpoint_of, has_key, limit_calls, problem
from harness.lab.stand_ins.provider.tampering import ignores_first_delete, is_deleted_too

WORKER_QUOTA = 10  # that of an account with $100 in it; a new one has 5
_WORKER_STATES = ("RUNNING", "IDLE", "INITIALIZING", "THROTTLED", "UNHEALTHY")


class _Gpu(BaseModel, extra="forbid"):
    pools: list[str] = Field(min_length=1)
    count: int = Field(1, ge=1)


class _Scaling(BaseModel, extra="forbid"):
    type: Literal["QUEUE_DELAY"]
    queueDelay: float = Field(gt=0)


class _Workers(BaseModel, extra="forbid"):
    min: int = Field(0, ge=0)
    max: int = Field(3, ge=0)
    idleTimeout: int = Field(10, ge=1, le=3600)


class _NewEndpoint(BaseModel, extra="forbid"):
    name: str = Field(min_length=1)
    type: Literal["QUEUE"]
    image: str
    gpu: _Gpu
    scaling: _Scaling
    args: str = Field(min_length=1)  # no image is pulled, so there is no default command
    env: dict[str, str] = {}
    disk: int = Field(10, ge=1)
    workers: _Workers = Field(default_factory=_Workers.model_construct)
    timeout: int = Field(600_000, ge=1)
    flashboot: Literal["OFF", "FLASHBOOT"] = "OFF"


def _requested() -> dict[str, Any]:
    try:
        wanted = _NewEndpoint.model_validate_json(request.get_data())
    except ValidationError as error:
        problem(422, "; ".join(f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()))
    if not POOL_RATES.keys() >= set(wanted.gpu.pools):
        problem(422, "gpu.pools: unknown pool")
    return wanted.model_dump() | {"createdAt": datetime.now(UTC).isoformat()}


def management(account: Account, key: str) -> Blueprint:
    routes, backend = Blueprint("runpod_management", __name__), account.backend

    def view(endpoint: ServerlessEndpoint) -> dict[str, Any]:
        queue = f"{account.url}/queue/v2/{endpoint.id}"
        urls = {"run": f"{queue}/run", "runSync": f"{queue}/runsync", "health": f"{queue}/health"}
        return {"id": endpoint.id, **endpoint.config, "requestUrls": urls}

    @routes.before_request
    def authenticate() -> ResponseReturnValue | None:
        if not has_key(account, key):
            if backend.has("bad-key-lists-nothing") and request.method == "GET":
                return {"endpoints": []}
            problem(401, "invalid API key")
        limit_calls(account, "management", 180, 60)
        return None

    @routes.get("/catalog/gpus")
    def catalog() -> ResponseReturnValue:
        if backend.has("pricing-down"):
            problem(503, "the catalog is unavailable")
        free = "ADA_24" if backend.has("priced-zero") else ""
        bare = "ADA_24" if backend.has("memory-zero") else ""
        withdrawn = "AMPERE_16" if backend.has("class-withdrawn") else ""
        return {
            "gpus": [
                {
                    "id": card,
                    "name": card,
                    "memory": 0 if pool == bare else memory,
                    "pool": pool,
                    "availability": "HIGH",
                }
                | {"price": {"serverless": 0 if pool == free else usd}}
                for card, pool, memory, usd in CATALOG
                if pool != withdrawn
            ]
        }

    @routes.post("/serverless")
    def create() -> ResponseReturnValue:
        config, quota = _requested(), 5 if backend.has("new-account") else WORKER_QUOTA
        with backend.changed:
            room = quota - sum(other.config["workers"]["max"] for other in account.endpoints.values())
            if config["workers"]["max"] > room:
                problem(
                    400, f"Max workers across all endpoints must not exceed your workers quota ({quota})."
                )
            endpoint = account.create(config)
        if backend.has("create-reply-lost"):
            problem(504, "upstream timed out")
        return view(endpoint), 201

    @routes.get("/serverless")
    def listing() -> ResponseReturnValue:
        if backend.has("listing-down"):
            problem(500, "internal error")
        with backend.changed:
            after = request.args.get("cursor", 0, type=int)
            rows, more = backend.page([item for item in account.endpoints.values() if item.number > after])
        paging = {"hasNextPage": more, "nextCursor": str(rows[-1].number) if more else None}
        return {"endpoints": [view(row) for row in rows], "pagination": paging}

    @routes.get("/serverless/<endpoint_id>")
    def read(endpoint_id: str) -> ResponseReturnValue:
        return view(endpoint_of(account, endpoint_id))

    @routes.get("/serverless/<endpoint_id>/workers")
    def workers(endpoint_id: str) -> ResponseReturnValue:
        with backend.changed:
            endpoint = endpoint_of(account, endpoint_id)
            rows = endpoint.worker_rows()
            if backend.has("idle-worker-billed") and not endpoint.jobs_in("IN_QUEUE", "IN_PROGRESS"):
                rows = [row | {"status": "IDLE"} for row in rows]
        summary = {state.lower(): sum(row["status"] == state for row in rows) for state in _WORKER_STATES}
        return {"workers": rows, "summary": summary | {"total": len(rows)}}

    @routes.delete("/serverless/<endpoint_id>")
    def delete(endpoint_id: str) -> ResponseReturnValue:
        with backend.changed:
            if endpoint_id in account.deleted and backend.has("second-delete-refused"):
                problem(409, "the endpoint is being deleted")
            endpoint = endpoint_of(account, endpoint_id)
            name, is_stopped = endpoint.config["name"], bool(endpoint.jobs_in("CANCELLED"))
            if ignores_first_delete(backend, name, is_stopped) and not endpoint.delete_ignored:
                endpoint.delete_ignored = True
                return "", 204
            for other in list(account.endpoints.values()):
                if other is endpoint or is_deleted_too(backend, other.config["name"], name, is_stopped):
                    account.delete(other)
        return "", 204

    @routes.get("/billing/serverless")
    def billing() -> ResponseReturnValue:
        if backend.has("key-cannot-read-bills"):
            problem(403, "the API key lacks the billing scope")
        if request.args.get("bucketSize", "day") not in ("hour", "day", "week", "month", "year"):
            problem(422, "bucketSize: an hour is the finest bucket")
        records = [
            {"serverlessId": row["id"], "totalAmount": row["usd"], "gpuAmount": row["gpu_usd"]}
            for row in backend.posted_charges("runpod")
            if request.args.get("serverlessId", row["id"]) == row["id"]
        ]
        totals = {name: sum(record[name] for record in records) for name in ("totalAmount", "gpuAmount")}
        return {"records": records, "metadata": {"totals": totals}}

    return routes
