"""Prime Intellect's hosted training API."""

import re
from typing import Any
from urllib.parse import quote

import httpx

from harness.core import Inconclusive, Missing, Skip, dig
from harness.core.clients.http import Api, ApiError, plain_error
from harness.core.secrets import protect
from harness.finetune.training_config import TrainingConfig
from harness.finetune.vendor import (
    ConfigRefused,
    DispatchReceipt,
    ListedCheckpoint,
    RunNotFound,
    RunRecord,
    TrainingApi,
)
from harness.finetune.vendors.prime.config import HOSTED_ROUTE, LORA_ROUTE

_VOLUMES = "/training/volumes"
_PAGE_SIZE = 100
_LISTING_TRIES = 5
# A log is one component's, and the orchestrator's unless another is named.
_OTHER_COMPONENTS = ("trainer", "inference")
_RENAMED_TABLE = re.compile(r"\borchestrator\.(train\.)?env$")


def error_of(response: httpx.Response) -> ApiError:
    plain = plain_error(response)
    if plain.status == 404:
        return RunNotFound(str(plain), plain.status)
    if plain.status not in (400, 422):
        return plain
    try:
        blamed = {".".join(map(str, item["loc"])): item["msg"] for item in response.json()["detail"]}
    except (ValueError, KeyError, TypeError):
        blamed = {}
    words = "; ".join(f"{place.removeprefix('body.')}: {message}" for place, message in blamed.items())[:800]
    if any(map(_RENAMED_TABLE.search, blamed)):
        words += " (prime-rl now lists environments in [[orchestrator.train.source]])"
    call = f"{response.request.method} {response.request.url.path}"
    refusal = ConfigRefused(f"{call}: HTTP {plain.status}: {words}" if words else str(plain), plain.status)
    refusal.fields = tuple(blamed)
    return refusal


def _field(reply: Any, key: str, kind: type, call: str) -> Any:
    value = reply.get(key) if isinstance(reply, dict) else None
    if not isinstance(value, kind):
        raise ApiError(f"{call}: the reply has no usable `{key}`")
    return value


def _record(raw: Any, call: str) -> RunRecord:
    run_id, status = (_field(raw, key, str, call) for key in ("id", "status"))
    explanation = raw.get("errorMessage") or raw.get("queueReason")
    return RunRecord(run_id, str(raw.get("name") or ""), status, raw.get("kind"), raw, explanation)


def _checkpoint(raw: Any, call: str) -> ListedCheckpoint:
    status, url = (_field(raw, key, str, call) for key in ("status", "storageUrl"))
    protect(url.partition("?")[2])  # the signature, if it is a signed link
    return ListedCheckpoint(_field(raw, "step", int, call), status, url, raw.get("sizeBytes"))


def _path(route: str, run_id: str) -> str:
    return f"{route}/{quote(run_id, safe='')}"


class PrimeClient(TrainingApi):
    log_lines = 1000

    def __init__(
        self, url: str, token: str, *, timeout: float, dispatch_timeout: float = 120, attempts: int = 8
    ) -> None:
        # A dispatch waits for the service's validator, which alone can take a minute.
        self._api, self._dispatching = (
            Api(
                url.removesuffix("/api/v1") + "/api/v1",
                token,
                timeout=seconds,
                error_of=error_of,
                secret_fields=frozenset({"tokenValue"}),
                attempts=attempts,
            )
            for seconds in (timeout, max(timeout, dispatch_timeout))
        )

    def close(self) -> None:
        self._api.close()
        self._dispatching.close()

    def check_access(self, team: str | None) -> None:
        self._page(team, 1, size=1)

    def check_store(self, config: TrainingConfig, team: str | None) -> None:
        reply = self._api.call("GET", _VOLUMES, params={"teamId": team} if team else None)
        volumes = [f"volume {dig(one, 'name')}" for one in _field(reply, "volumes", list, f"GET {_VOLUMES}")]
        if config.outlasting_store not in volumes:
            # `prime` would create it, at 5Ti unless `volume_size` says otherwise.
            remedy = (
                "Create it with `prime volumes create`, since the harness makes nothing that it must leave."
            )
            raise Skip(Missing.ABSENT, f"The config's {config.outlasting_store} does not exist", remedy)

    def dispatch(self, config: TrainingConfig, name: str, team: str | None) -> DispatchReceipt:
        route, body = config.route, config.request(name, team)
        reply, call = self._dispatching.call("POST", route, body, repeatable=False), f"POST {route}"
        if route == LORA_ROUTE:
            return DispatchReceipt(_field(_field(reply, "run", dict, call), "id", str, call))
        run_id, price = _field(reply, "runId", str, call), reply.get("pricePerGpuHour")
        quoted = price if isinstance(price, int | float) else None
        return DispatchReceipt(run_id, reply.get("jobId"), reply.get("tokenValue"), quoted)

    def read(self, run_id: str) -> RunRecord | None:
        path = _path(LORA_ROUTE, run_id)
        try:
            reply = self._api.call("GET", path)
        except ApiError as error:
            # The delete is a soft one, and the vendor does not say how a deleted run reads.
            if error.status in (404, 410):
                return None
            raise
        record = _record(_field(reply, "run", dict, f"GET {path}"), f"GET {path}")
        return None if record.status == "DELETED" else record

    def logs(self, run_id: str) -> str:
        return "\n".join(filter(None, (self._log_of(run_id, name) for name in (None, *_OTHER_COMPONENTS))))

    def _log_of(self, run_id: str, component: str | None) -> str:
        path = _path(LORA_ROUTE, run_id) + "/logs"
        query = {"tail_lines": self.log_lines} | ({"component": component} if component else {})
        try:
            return str(_field(self._api.call("GET", path, params=query), "logs", str, path))
        except (RunNotFound, ConfigRefused):  # it has not started, or has no such component
            return ""

    def checkpoints(self, run_id: str) -> list[ListedCheckpoint]:
        path = _path(LORA_ROUTE, run_id) + "/checkpoints"
        listed = _field(self._api.call("GET", path), "checkpoints", list, f"GET {path}")
        return [_checkpoint(raw, f"GET {path}") for raw in listed]

    def _page(self, team: str | None, number: int, size: int = _PAGE_SIZE) -> dict[str, Any]:
        query = {"page": number, "limit": size} | ({"team_id": team} if team else {})
        reply: dict[str, Any] = self._api.call("GET", LORA_ROUTE, params=query)
        _field(reply, "runs", list, f"GET {LORA_ROUTE}")
        return reply

    def runs(self, team: str | None) -> list[RunRecord]:
        """Every run. A delete between two pages shifts a run out of sight, so then it starts again."""
        for _ in range(_LISTING_TRIES):
            pages = [self._page(team, 1)]
            pages += [self._page(team, n) for n in range(2, (pages[0].get("total_pages") or 1) + 1)]
            records = [_record(raw, f"GET {LORA_ROUTE}") for page in pages for raw in page["runs"]]
            by_id = {record.id: record for record in records}
            if {page.get("total") for page in pages} <= {None, len(by_id)}:
                return [record for record in by_id.values() if record.status != "DELETED"]
        raise Inconclusive(f"GET {LORA_ROUTE}: its pages never added up to its total", code="api")

    def delete(self, run_id: str) -> None:
        """Despite its name this route takes every kind of run, and it is the only one open to an owner."""
        self._api.call("DELETE", _path(LORA_ROUTE, run_id))

    def delete_hosted(self, run_id: str) -> None:
        self._api.call("DELETE", _path(HOSTED_ROUTE, run_id))
