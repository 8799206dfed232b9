"""Prime Intellect's hosted training API."""

from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

import httpx

from harness.core.errors import Inconclusive
from harness.core.http import Api, ApiError, plain_error
from harness.finetune.config import HOSTED_ROUTE, LORA_ROUTE

FULL_KIND = "DEDICATED_FULL_FT"
TERMINAL = ("COMPLETED", "FAILED", "STOPPED")
_PAGE_SIZE = 100
_LISTING_TRIES = 5


class NotFound(ApiError):
    """Status 404. No text in any other reply makes one."""


class Invalid(ApiError):
    """Status 400 or 422. `fields` are those that the server blames, in dotted form."""

    fields: tuple[str, ...] = ()


def error_of(response: httpx.Response) -> ApiError:
    plain = plain_error(response)
    if plain.status == 404:
        return NotFound(str(plain), plain.status)
    if plain.status not in (400, 422):
        return plain
    invalid = Invalid(str(plain), plain.status)
    try:
        invalid.fields = tuple(".".join(map(str, item["loc"])) for item in response.json()["detail"])
    except (ValueError, KeyError, TypeError):
        invalid.fields = ()
    return invalid


@dataclass(frozen=True)
class Receipt:
    """What a dispatch gave back. A run that was found by its name has only an id."""

    run_id: str
    job_id: str | None = None
    token: str | None = field(default=None, repr=False)


@dataclass(frozen=True)
class RunRecord:
    id: str
    name: str
    status: str
    kind: str | None
    raw: dict[str, Any] = field(repr=False)

    def __str__(self) -> str:
        words = self.raw.get("errorMessage") or self.raw.get("queueReason")
        return f"run {self.id} is {self.status}" + (f": {words}" if words else "")


def _field(reply: Any, key: str, kind: type, call: str) -> Any:
    value = reply.get(key) if isinstance(reply, dict) else None
    if not isinstance(value, kind):
        raise ApiError(f"{call}: the reply has no usable `{key}`")
    return value


def _record(raw: Any, call: str) -> RunRecord:
    run_id, status = (_field(raw, key, str, call) for key in ("id", "status"))
    return RunRecord(run_id, str(raw.get("name") or ""), status, raw.get("kind"), raw)


def _path(route: str, run_id: str) -> str:
    return f"{route}/{quote(run_id, safe='')}"


class TrainingClient:
    def __init__(self, url: str, token: str, *, timeout: float, attempts: int = 8) -> None:
        self._api = Api(
            url.removesuffix("/api/v1") + "/api/v1",
            token,
            timeout=timeout,
            error_of=error_of,
            secret_fields=frozenset({"tokenValue"}),
            attempts=attempts,
        )

    def close(self) -> None:
        self._api.close()

    def create(self, route: str, body: dict[str, Any]) -> Receipt:
        """Sent once. After an ApiError that is `transient`, the run may exist."""
        reply, call = self._api.call("POST", route, body, repeatable=False), f"POST {route}"
        if route == LORA_ROUTE:
            return Receipt(_field(_field(reply, "run", dict, call), "id", str, call))
        return Receipt(_field(reply, "runId", str, call), reply.get("jobId"), reply.get("tokenValue"))

    def read(self, run_id: str) -> RunRecord | None:
        """None when the run is gone."""
        path = _path(LORA_ROUTE, run_id)
        try:
            reply = self._api.call("GET", path)
        except NotFound:
            return None
        record = _record(_field(reply, "run", dict, f"GET {path}"), f"GET {path}")
        return None if record.status == "DELETED" else record

    def logs(self, run_id: str) -> str:
        """Empty until the service has some."""
        path = _path(LORA_ROUTE, run_id) + "/logs"
        try:
            return str(_field(self._api.call("GET", path, params={"tail_lines": 1000}), "logs", str, path))
        except NotFound:
            return ""

    def page(self, team: str | None, number: int, size: int = _PAGE_SIZE) -> dict[str, Any]:
        query = {"page": number, "limit": size} | ({"team_id": team} if team else {})
        reply: dict[str, Any] = self._api.call("GET", LORA_ROUTE, params=query)
        _field(reply, "runs", list, f"GET {LORA_ROUTE}")
        return reply

    def runs(self, team: str | None) -> list[RunRecord]:
        """Every run. A delete between two pages shifts a run out of sight, so then it starts again."""
        for _ in range(_LISTING_TRIES):
            pages = [self.page(team, 1)]
            pages += [self.page(team, n) for n in range(2, (pages[0].get("total_pages") or 1) + 1)]
            records = [_record(raw, f"GET {LORA_ROUTE}") for page in pages for raw in page["runs"]]
            by_id = {record.id: record for record in records}
            if {page.get("total") for page in pages} <= {None, len(by_id)}:
                return [record for record in by_id.values() if record.status != "DELETED"]
        raise Inconclusive(f"GET {LORA_ROUTE}: its pages never added up to its total", code="api")

    def delete_on(self, route: str, run_id: str) -> None:
        self._api.call("DELETE", _path(route, run_id))

    def delete(self, run_id: str) -> str:
        """The hosted route, then the LoRA route on a 404 and on nothing else. Returns the last one used."""
        try:
            self.delete_on(HOSTED_ROUTE, run_id)
        except NotFound:
            self.delete_on(LORA_ROUTE, run_id)
            return LORA_ROUTE
        return HOSTED_ROUTE
