"""The stand-in's HTTP routes."""

import hmac
import math
import secrets
from typing import Any

from flask import Blueprint, Flask, Response, abort, jsonify, make_response, request
from werkzeug.exceptions import BadGateway, Forbidden, HTTPException, NotFound, Unauthorized

from harness.lab.stand_ins.finetune.service import FULL, Service

_LARGEST_PAGE = 50

Json = dict[str, Any]


def _require(*fields: tuple[tuple[str, ...], type]) -> Json:
    """The request's body, or a 422 that names the first field that is missing or of another type."""
    body: Json = request.get_json()
    for path, kind in fields:
        value: Any = body
        for part in path:
            value = value.get(part) if isinstance(value, dict) else None
        if not isinstance(value, kind):
            problem = {"loc": ["body", *path], "msg": f"Field required, of type {kind.__name__}"}
            abort(make_response({"detail": [problem]}, 422))
    return body


def _routes(service: Service) -> Blueprint:
    api = Blueprint("api", __name__, url_prefix="/api/v1")

    @api.post("/training/runs")
    def dispatch_full() -> tuple[Json, int]:
        if service.is_on("cluster-id-required"):
            _require((("clusterId",), str))
        receipt = service.dispatch_full(_require((("config", "model", "name"), str)))
        if service.is_on("dispatch-reply-lost"):
            raise BadGateway("The upstream closed the connection")
        return receipt, 201

    @api.delete("/training/runs/<run_id>")
    def delete_full(run_id: str) -> Json:
        if service.is_on("hosted-delete-for-admins"):
            raise Forbidden("Admin role required")
        try:
            service.delete(service.get(run_id, FULL))
        except NotFound:
            if not service.is_on("hosted-delete-always-200"):
                raise
        return {"runId": run_id, "deleted": True}

    # Without this, `prepare` would match the route above and get a 405.
    @api.post("/training/runs/prepare")
    def prepare() -> Json:
        abort(404)

    @api.post("/rft/runs")
    def dispatch_shared() -> tuple[Json, int]:
        body = _require((("model", "name"), str), (("environments",), list))
        return {"run": service.dispatch_shared(body).view()}, 201

    @api.get("/rft/runs")
    def list_runs() -> Json:
        runs = service.of_team(request.args.get("team_id"))
        if (page := request.args.get("page", type=int)) is None:
            return {"runs": [run.view() for run in runs]}
        limit = max(1, min(request.args.get("limit", 20, type=int), _LARGEST_PAGE))
        shown = [run.view() for run in runs[(page - 1) * limit : page * limit]]
        counts = {"total": len(runs), "total_pages": math.ceil(len(runs) / limit)}
        return {"runs": shown, "page": page, "limit": limit, **counts}

    @api.get("/rft/runs/<run_id>")
    def read(run_id: str) -> Json:
        return {"run": service.get(run_id).view()}

    @api.get("/rft/runs/<run_id>/logs")
    def logs(run_id: str) -> Json:
        lines = service.get(run_id).logs().splitlines(keepends=True)
        return {"logs": "".join(lines[-request.args.get("tail_lines", 1000, type=int) :])}

    @api.put("/rft/runs/<run_id>/stop")
    def stop(run_id: str) -> Json:
        run = service.get(run_id)
        run.stop()
        return {"run": run.view()}

    @api.delete("/rft/runs/<run_id>")
    def delete_any(run_id: str) -> tuple[str, int]:
        service.delete(service.get(run_id))
        return "", 204

    return api


def create_app(service: Service, key: str) -> Flask:
    app = Flask(__name__)
    app.register_blueprint(_routes(service))

    @app.before_request
    def authenticate() -> None:
        if not hmac.compare_digest(
            request.headers.get("Authorization", "").encode(), f"Bearer {key}".encode()
        ):
            raise Unauthorized("Invalid API key")

    @app.after_request
    def identify(response: Response) -> Response:
        response.headers["X-Request-Id"] = secrets.token_hex(8)
        return response

    @app.errorhandler(HTTPException)
    def explain(error: HTTPException) -> tuple[Response, int]:
        return jsonify(detail=error.description), error.code or 500

    return app
