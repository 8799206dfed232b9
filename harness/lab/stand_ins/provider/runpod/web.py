"""What RunPod's three groups of routes share."""

import json
from http import HTTPStatus
from typing import NoReturn

from flask import Response, abort, request

from harness.lab.stand_ins.provider.runpod.fleet import Fleet, ServerlessEndpoint


def problem(status: int, detail: str) -> NoReturn:
    body = {"title": HTTPStatus(status).phrase, "status": status, "detail": detail}
    abort(Response(json.dumps(body), status, content_type="application/problem+json"))


def has_key(key: str) -> bool:
    return request.headers.get("Authorization") == f"Bearer {key}"


def endpoint_of(fleet: Fleet, endpoint_id: str) -> ServerlessEndpoint:
    return fleet.endpoints.get(endpoint_id) or problem(404, "endpoint not found")
