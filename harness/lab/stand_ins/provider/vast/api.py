"""Vast.ai's API."""

import json
from base64 import urlsafe_b64decode, urlsafe_b64encode
from operator import itemgetter
from typing import NoReturn

from flask import Blueprint, abort, jsonify, make_response, request
from flask.typing import ResponseReturnValue

from harness.lab.stand_ins.provider.tampering import tampered
from harness.lab.stand_ins.provider.vast.market import Instance, Market, Row, matches


def _refuse(status: int, error: str, message: str) -> NoReturn:
    abort(make_response(jsonify(success=False, error=error, msg=message), status))


def _selected(rows: list[Row], filters: Row) -> list[Row]:
    try:
        return [row for row in rows if matches(row, filters)]
    except (KeyError, AttributeError, TypeError, ValueError) as error:
        _refuse(400, "invalid_request", f"cannot filter by {error}")


def _checked(asked: Row) -> Row:
    command = [asked.get("onstart") or "", *(asked.get("args") or [])]
    for holds, message in (
        (asked.get("image"), "image is required"),
        (asked.get("disk", 0) >= 8, "disk must be 8 GB or more"),
        (len(asked.get("label") or "") <= 256, "label is longer than 256 characters"),
        (len(" ".join(command)) <= 4096, "onstart and args are longer than 4096 characters"),
        (
            asked.get("runtype") == "args" and any(command),
            "this stand-in runs only runtype args, with a command",
        ),
    ):
        if not holds:
            _refuse(400, "invalid_args", message)
    return asked | {"env": asked.get("env") or {}}


def vast(market: Market, key: str) -> Blueprint:
    routes, backend = Blueprint("vast", __name__), market.backend

    def instance_of(number: int) -> Instance:
        return market.instances.get(number) or _refuse(
            404, "no_such_instance", f"Instance {number} not found."
        )

    @routes.before_request
    def authenticate() -> ResponseReturnValue | None:
        if request.headers.get("Authorization") == f"Bearer {key}":
            return None
        if backend.has("bad-key-lists-nothing") and request.method == "GET":
            return {"instances": [], "next_token": None, "total_instances": 0}
        _refuse(404, "auth_error", "Invalid user key")

    @routes.post("/api/v0/bundles/")
    def search() -> ResponseReturnValue:
        if backend.has("pricing-down"):
            _refuse(429, "search_quota_exceeded", "The daily search quota is used up.")
        query = dict(request.get_json())
        order, limit = query.pop("order", []), query.pop("limit", 64)
        for setting in ("type", "allocated_storage"):
            query.pop(setting, None)
        with backend.changed:
            offers = _selected(market.offers(), query)
        for column, direction in reversed(order):
            offers.sort(key=itemgetter(column), reverse=direction == "desc")
        return {"offers": offers[:limit]}

    @routes.put("/api/v0/asks/<int:number>/")
    def rent(number: int) -> ResponseReturnValue:
        asked = _checked(request.get_json())
        with backend.changed:
            offer = next((o for o in market.offers() if o["id"] == number and o["rentable"]), None)
            if offer is None:
                _refuse(
                    404,
                    "invalid_args",
                    f"error 404/3603: no_such_ask Instance type by id {number} is not available.",
                )
            instance = market.rent(offer, asked, request.user_agent.string)
            if order := asked["env"].get("MLC_ORDER"):
                url = tampered(
                    backend, urlsafe_b64decode(order).decode(), lambda: instance.id in market.instances
                )
                asked["env"]["MLC_ORDER"] = urlsafe_b64encode(url.encode()).decode()
        if backend.has("create-reply-lost"):
            return "Gateway Timeout", 504
        return {"success": True, "new_contract": instance.id}

    @routes.get("/api/v0/instances/")
    def retired_listing() -> ResponseReturnValue:
        _refuse(410, "deprecated_endpoint", "Use /api/v1/instances/.")

    @routes.get("/api/v1/instances/")
    def listing() -> ResponseReturnValue:
        if backend.has("listing-down"):
            return {"success": False, "error": "server_error"}
        with backend.changed:
            views = [instance.view() for instance in market.instances.values()]
        chosen = _selected(views, json.loads(request.args.get("select_filters", "{}")))
        after = request.args.get("after_token", 0, type=int)
        rows, more = backend.page(
            [row for row in chosen if row["id"] > after], request.args.get("limit", 25, type=int)
        )
        token = str(rows[-1]["id"]) if more else None
        return {"success": True, "instances": rows, "next_token": token, "total_instances": len(chosen)}

    @routes.get("/api/v0/instances/<int:number>/")
    def read(number: int) -> ResponseReturnValue:
        with backend.changed:
            instance = market.instances.get(number)
            if instance and backend.has("reattach-reruns") and instance.client != request.user_agent.string:
                instance.client = request.user_agent.string
                market.restart(instance)
            return {"instances": instance and instance.view()}

    @routes.put("/api/v0/instances/<int:number>/")
    def change(number: int) -> ResponseReturnValue:
        asked = request.get_json()
        with backend.changed:
            instance = instance_of(number)
            if "label" in asked:
                instance.request["label"] = asked["label"]
            if asked.get("state") == "stopped":
                instance.intended = instance.actual = "stopped"
                if not backend.has("cancel-ignored"):
                    market.halt(instance, "stopped")
            elif asked.get("state") == "running" and instance.actual != "running":
                market.restart(instance)
        return {"success": True}

    @routes.delete("/api/v0/instances/<int:number>/")
    def destroy(number: int) -> ResponseReturnValue:
        with backend.changed:
            instance = instance_of(number)
            if backend.has("first-delete-ignored") and not instance.delete_ignored:
                instance.delete_ignored = True
            else:
                market.destroy(instance)
        return {"success": True}

    return routes
