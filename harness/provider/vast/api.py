"""Vast's API: its errors, which come in several shapes, and its rate limits."""

import json
import re
from collections.abc import Iterator
from typing import Any

import httpx

from harness.core.clients.http import ApiError, plain_error
from harness.core.target.provider import VastSettings
from harness.provider.interface.calls import Row, every_page, listed, scrubbed
from harness.provider.interface.context import Context
from harness.provider.interface.pacing import wait_turn

READ_INTERVAL = 2.0
# The least seconds between two calls to a route. Vast allows any other once a second.
_INTERVALS = {
    "POST /api/v0/bundles/": 6.0,
    "PUT /api/v0/asks/ID/": 4.5,
    "DELETE /api/v0/instances/ID/": 3.0,
    "GET /api/v0/instances/ID/": READ_INTERVAL,
}
_MARGIN = 1.1  # calls do not arrive as evenly as they leave


def _error_of(response: httpx.Response) -> ApiError:
    error = plain_error(response)
    # A bad key can come as 404, which must never read as "gone".
    if "auth_error" in response.text:
        return ApiError(str(error), 401)
    if "search_quota_exceeded" in response.text:
        error.transient = False  # it lasts until midnight
    elif asked := re.search(r"threshold=(\d+(?:\.\d+)?)", response.text):
        error.retry_after = float(asked[1])
    return error


class VastApi:
    def __init__(self, context: Context[VastSettings]) -> None:
        self._settings = context.settings
        self._api = context.api(error_of=_error_of, pace=self._pace)

    def _pace(self, request: httpx.Request) -> None:
        path = request.url.path[request.url.path.rfind("/api/") :]
        route = f"{request.method} {re.sub(r'/[0-9]+/', '/ID/', path)}"
        interval = _INTERVALS.get(route, 1) * _MARGIN / self._settings.rate_limit_factor
        wait_turn(f"{self._settings.url} {route}", interval)

    def call(self, method: str, path: str, body: Any = None, **options: Any) -> dict[str, Any]:
        reply = self._api.call(method, path, body, **options)
        if not isinstance(reply, dict) or reply.get("success") is False:
            words = scrubbed(json.dumps(reply))[:500]
            raise ApiError(f"{method} {path}: HTTP 200: {words}", 401 if "auth_error" in words else 200)
        return reply

    def rows(self, path: str, field: str, **query: Any) -> Iterator[Row]:
        def page(token: str | None) -> tuple[list[Row], str | None]:
            reply = self.call("GET", path, params=query | ({"after_token": token} if token else {}))
            return listed(reply, field), reply.get("next_token")

        return every_page(page)

    def on_instance(self, method: str, instance: str, body: Any = None, **options: Any) -> dict[str, Any]:
        """The reply, which is empty if the instance is gone. Vast has two words for that."""
        try:
            return self.call(method, f"/api/v0/instances/{instance}/", body, **options)
        except ApiError as error:
            if "no_such_instance" in str(error) or (error.status == 404 and "not_found" in str(error)):
                return {}
            raise
