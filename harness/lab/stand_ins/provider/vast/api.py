"""Vast.ai's API."""

import json
import time
from operator import itemgetter
from typing import NoReturn

from flask import Blueprint, abort, jsonify, make_response, request
from flask.typing import ResponseReturnValue

from harness.lab.stand_ins.provider.tampering import answer_to_cancel, ignores_first_delete, is_deleted_too
from harness.lab.stand_ins.provider.vast.market import Instance, Market, Row, matches
from harness.lab.stand_ins.web_server import read_switch

# Each route's least seconds between calls. The penalty has no unit in Vast's documents, and is read as seconds.
_INTERVALS = {"rent": 4.5, "destroy": 3, "read": 2, "change": 1, "listing": 1, "charges": 1}
_PENALTIES = {"rent": 12}
_SEARCHES_A_MINUTE = 10


def _refuse(status: int, error: str, message: str) -> NoReturn:
    abort(make_response(jsonify(success=False, error=error, msg=message), status))


def _selected(rows: list[Row], filters: Row) -> list[Row]:
    try:
        return [row for row in rows if matches(row, filters)]
    except (KeyError, AttributeError, TypeError, ValueError) as error:
        _refuse(400, "invalid_request", f"cannot filter by {error}")


def _checked(asked: Row) -> Row:
    command = [asked.get("onstart") or "", *(asked.get("args") or [])]
    env = asked.get("env") or {}
    for holds, message in (
        (all(len(value) <= 256 for value in env.values()), "an env value is longer than 256 characters"),
        (sum(map(len, (*env, *env.values()))) <= 32768, "env is longer than 32768 characters"),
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
    return asked | {"env": env}


def _charge(row: Row) -> Row:
    """Amounts are rounded to three decimals, as Vast's are."""
    hours, usd = row["gpu_hours"], row["gpu_usd"]
    used = f"{hours:.3f} hours at ${usd / (hours or 1):.3f}/hour"
    gpu = {"type": "gpu", "description": used, "amount": round(usd, 3)}
    disk = {"type": "disk", "description": "Storage", "amount": round(row["usd"] - usd, 3)}
    return {
        "start": int(row["opened"]),
        "end": int(time.time()),
        "type": "instance",
        "source": f"instance-{row['id']}",
        "amount": round(row["usd"], 3),
        "metadata": {"label": row["name"]},
        "items": [gpu, disk] if hours else [disk],
    }


def vast(market: Market, key: str) -> Blueprint:
    routes, backend = Blueprint("vast", __name__), market.backend

    def instance_of(number: int) -> Instance:
        return market.instances.get(number) or _refuse(
            404, "no_such_instance", f"Instance {number} not found."
        )

    def from_inside() -> bool:
        """Whether an instance calls about itself, with its own key."""
        own = market.instances.get((request.view_args or {}).get("number", 0))
        return own is not None and request.headers.get("Authorization") == f"Bearer {own.key}"

    def is_stranger(instance: Instance) -> bool:
        return instance.client != request.user_agent.string and not from_inside()

    @routes.before_request
    def authenticate() -> ResponseReturnValue | None:
        given = request.headers.get("Authorization")
        if from_inside() or backend.accepts(given, key):
            return None
        if not given:
            _refuse(403, "auth_error", "This action requires login.")
        if backend.has("bad-key-lists-nothing") and request.method == "GET":
            return {"instances": [], "next_token": None, "total_instances": 0}
        _refuse(404, "auth_error", "Invalid user key")

    @routes.before_request
    def limit_calls() -> ResponseReturnValue | None:
        """With no Retry-After, as Vast may answer."""
        route = str(request.endpoint).rpartition(".")[2]
        caller, limits = (request.headers.get("Authorization"), route), backend.limits
        if backend.has("rate-limited") or (
            route == "search" and limits.wait_for_room(caller, _SEARCHES_A_MINUTE, 60)
        ):
            return "API requests too frequent", 429
        if route in _INTERVALS and limits.is_too_soon(caller, _INTERVALS[route], _PENALTIES.get(route, 0)):
            return {
                "detail": f"API requests too frequent endpoint threshold={limits.scaled(_INTERVALS[route])}"
            }, 429
        return None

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
            if str(number) == read_switch(backend.switches, "offer-cannot-start"):
                _refuse(
                    410,
                    "no_such_ask",
                    f"error 410/3907: no_such_ask Instance type {number} is no longer available.",
                )
            if str(number) == read_switch(backend.switches, "offer-repriced"):
                _refuse(400, "invalid_price", "The price has changed since the search.")
            instance = market.rent(offer, asked, request.user_agent.string)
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
            if instance and backend.has("reattach-forgets") and is_stranger(instance):
                return {"instances": None}
            if instance and backend.has("reattach-reruns") and is_stranger(instance):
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
                answer = answer_to_cancel(
                    backend, instance.actual == "running", instance.intended == "stopped"
                )
                if answer == "pretend":
                    instance.seems_stopped = True
                elif answer == "restart":
                    market.restart(instance)
                elif answer == "stop":
                    instance.intended = "stopped"
                    market.halt(instance, "stopped")
            elif asked.get("state") == "running" and instance.actual != "running":
                market.restart(instance)
        return {"success": True}

    @routes.delete("/api/v0/instances/<int:number>/")
    def destroy(number: int) -> ResponseReturnValue:
        with backend.changed:
            if number not in market.instances and backend.has("second-delete-refused"):
                _refuse(409, "invalid_state", "The instance is being destroyed.")
            instance = market.instances.get(number) or _refuse(404, "not_found", "Instance not found")
            name, is_stopped = instance.charge.name, instance.intended == "stopped"
            if ignores_first_delete(backend, name, is_stopped) and not instance.delete_ignored:
                instance.delete_ignored = True
                return {"success": True}
            for other in list(market.instances.values()):
                if other is instance or is_deleted_too(backend, other.charge.name, name, is_stopped):
                    market.destroy(other)
        return {"success": True}

    @routes.get("/api/v0/charges/")
    def charges() -> ResponseReturnValue:
        if backend.has("key-cannot-read-bills"):
            _refuse(403, "auth_error", "This key may not read billing.")
        days = json.loads(request.args.get("select_filters", "{}")).get("day", {})
        if not {"gte", "lte"} <= days.keys():
            _refuse(400, "invalid_args", "Must provide both 'day' gte and lte filters for instance charges")
        posted = [
            row
            for row in reversed(backend.posted_charges("vast"))
            if days["gte"] <= row["opened"] // 86400 * 86400 <= days["lte"]
        ]
        after = request.args.get("after_token", 0, type=int)
        rows, more = backend.page([row for row in posted if not after or int(row["id"]) < after])
        token = rows[-1]["id"] if more else None
        results = list(map(_charge, rows))
        return {
            "success": True,
            "count": len(rows),
            "total": len(posted),
            "next_token": token,
            "results": results,
        }

    return routes
