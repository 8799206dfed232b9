"""The routes under `/v1alpha1/inference`."""

import base64
from collections.abc import Callable
from typing import Any

from flask import Blueprint, request

from harness.lab.stand_ins.hotload.records import ZONE
from harness.lab.stand_ins.hotload.refusal import Refusal, require
from harness.lab.stand_ins.hotload.service import ENGINE, INSTANCE_TYPE, VERSION, HotloadApi


def _page(field: str, items: list[Any], scope: str) -> dict[str, Any]:
    """As in protobuf's JSON, an empty list and an empty token are left out."""
    try:
        size, start = int(request.args.get("maxPageSize", 0)), 0
        if token := request.args.get("pageToken"):
            offset, _, issued_for = base64.urlsafe_b64decode(token).decode().partition(" ")
            require(issued_for == scope, "the page token is from another query")
            start = int(offset)
    except ValueError:
        raise Refusal("invalid_argument", "maxPageSize or pageToken is malformed") from None
    require(size >= 0, "maxPageSize must not be negative")
    end = start + min(size or 50, 1000)
    more = base64.urlsafe_b64encode(f"{end} {scope}".encode()).decode() if end < len(items) else ""
    return _without_empty({field: items[start:end], "nextPageToken": more})


def _without_empty(reply: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in reply.items() if value}


def control_routes(service: HotloadApi) -> Blueprint:
    def body() -> Any:
        return request.get_json(silent=True)

    def list_deployments() -> dict[str, Any]:
        gateway, records = (
            request.args.get("parentGatewayId"),
            [d.record for d in service.deployments.values()],
        )
        records += service.deleted if service.is_on("listed-after-delete") else []
        return _without_empty(
            {"items": [r.view() for r in records if gateway in (None, *r.spec["gatewayIds"])]}
        )

    def list_hot_loads() -> dict[str, Any]:
        parent = request.args.get("parentDeploymentId")
        page = _page("hotLoads", [load.record.view() for load in service.history(parent)], str(parent))
        if service.is_on("loses-pages"):
            page.pop("nextPageToken", None)
        return page

    def cancel(id: str) -> dict[str, Any]:
        raise Refusal("unimplemented", "canceling a hot-load is not supported")

    routes: dict[str, Callable[..., dict[str, Any]]] = {
        "POST gateways": lambda: {"gateway": service.create_gateway(body()).view()},
        "GET gateways": lambda: _without_empty({"items": [one.view() for one in service.gateways.values()]}),
        "GET gateways/parameters": lambda: {"zones": [ZONE]},
        "GET gateways/<id>": lambda id: {"gateway": service.find(service.gateways, id).view()},
        "DELETE gateways/<id>": lambda id: {"gateway": service.delete_gateway(id).view()},
        "POST deployments": lambda: {"deployment": service.create_deployment(body()).view()},
        "GET deployments": list_deployments,
        "GET deployments/parameters": lambda: {
            **_without_empty({"gatewayIds": list(service.gateways)}),
            "resourceParameters": {"instanceTypes": [INSTANCE_TYPE]},
            "runtimeParameters": {"runtimeEngineOptions": {ENGINE: {"versions": {VERSION: {}}}}},
        },
        "GET deployments/<id>": lambda id: {
            "deployment": service.find(service.deployments, id).record.view()
        },
        "PATCH deployments/<id>": lambda id: {"deployment": service.update_deployment(id, body()).view()},
        "DELETE deployments/<id>": lambda id: {"deployment": service.delete_deployment(id).view()},
        "POST hotLoads": lambda: {"hotLoad": service.create_hot_load(body()).view()},
        "GET hotLoads": list_hot_loads,
        "GET hotLoads/<id>": lambda id: {"hotLoad": service.find(service.hot_loads, id).record.view()},
        "GET hotLoads/<id>/replicas": lambda id: _page(
            "replicas", [one for _, one in sorted(service.find(service.hot_loads, id).replicas.items())], id
        ),
        "POST hotLoads/<id>:cancel": cancel,
    }

    def dispatch(route: str, **arguments: str) -> dict[str, Any]:
        with service.lock:
            return routes[route](**arguments)

    blueprint = Blueprint("control", __name__, url_prefix="/v1alpha1/inference")
    for route in routes:
        method, path = route.split()
        blueprint.add_url_rule(f"/{path}", route, dispatch, methods=[method], defaults={"route": route})
    return blueprint
