"""What RunPod's three groups of routes share."""

import json
import math
from http import HTTPStatus
from typing import NoReturn

from flask import Response, abort, request

from harness.lab.stand_ins.provider.runpod.account import Account, ServerlessEndpoint


def problem(status: int, detail: str, headers: dict[str, str] | None = None) -> NoReturn:
    body = {"title": HTTPStatus(status).phrase, "status": status, "detail": detail}
    abort(Response(json.dumps(body), status, headers, content_type="application/problem+json"))


def has_key(account: Account, key: str) -> bool:
    return account.backend.accepts(request.headers.get("Authorization"), key)


def limit_calls(account: Account, route: str, calls: int, seconds: float) -> None:
    if wait := account.backend.limits.wait_for_room(("runpod", route), calls, seconds):
        problem(429, "rate limit exceeded", {"Retry-After": str(math.ceil(wait))})


def endpoint_of(account: Account, endpoint_id: str) -> ServerlessEndpoint:
    return account.endpoints.get(endpoint_id) or problem(404, "endpoint not found")
