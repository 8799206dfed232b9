"""The stand-in's HTTP routes."""

import hmac
import json
import math
import secrets
import time
from typing import Any

from flask import Blueprint, Flask, Response, abort, g, jsonify, make_response, request
from werkzeug.exceptions import BadGateway, Forbidden, Gone, HTTPException, NotFound, Unauthorized

from harness.lab.stand_ins.finetune.schema import Problem, problem, problems_of_full, problems_of_shared
from harness.lab.stand_ins.finetune.service import FULL, OPEN, VOLUMES, TrainingService

_LARGEST_PAGE = 50
_COLD_START = 2  # stands for the minute that the vendor's validator can take

Json = dict[str, Any]


def _refuse(problems: list[Problem]) -> None:
    if problems:
        abort(make_response({"detail": problems}, 422))


def _validate_full(service: TrainingService, body: Json) -> None:
    if service.is_on("cold-validator"):
        time.sleep(_COLD_START)
    _refuse(problems_of_full(body))
    config = body["config"]
    if service.is_on("cluster-id-required") and "clusterId" not in body:
        _refuse([problem(("clusterId",), "Field required")])
    if service.is_on("free-form-keys-refused"):
        _refuse(
            [problem(("config", "env_vars", key), "Unknown variable") for key in config.get("env_vars", {})]
        )
    if service.is_on("validator-loads-tasks") and "no-such" in json.dumps(config):
        _refuse([problem(("config", "orchestrator", "train", "source", 0), "No such taskset")])


def _hosted_routes(service: TrainingService) -> Blueprint:
    api = Blueprint("hosted", __name__, url_prefix="/api/v1")

    @api.post("/training/runs")
    def dispatch_full() -> tuple[Json, int]:
        _validate_full(service, request.get_json())
        receipt = service.dispatch_full(request.get_json())
        if service.is_on("dispatch-reply-lost"):
            raise BadGateway("The upstream closed the connection")
        return receipt, 201

    @api.delete("/training/runs/<run_id>")
    def delete_full(run_id: str) -> Json:
        if not g.admin:
            raise Forbidden("Admin role required")
        if service.is_on("hosted-delete-stops-any-run"):
            service.get(run_id).stop()
        try:
            service.delete(service.get(run_id, FULL))
        except NotFound:
            if not service.is_on("hosted-delete-always-200"):
                raise
        return {"runId": run_id, "deleted": True}

    @api.post("/training/runs/<run_id>/pause")
    def pause(run_id: str) -> Json:
        service.get(run_id, FULL).stop("PAUSED")
        return {"runId": run_id, "status": "PAUSED"}

    @api.get("/training/volumes")
    def volumes() -> Json:
        ready = {"size": "5Ti", "status": "RUNNING", "clusterId": OPEN}
        return {"volumes": [ready | {"name": name, "pvcName": name} for name in VOLUMES]}

    # Without this, `prepare` would match the route of a delete and get a 405.
    @api.post("/training/runs/prepare")
    def prepare() -> Json:
        abort(404)

    return api


def _routes_of_any_run(service: TrainingService) -> Blueprint:
    api = Blueprint("rft", __name__, url_prefix="/api/v1")

    @api.post("/rft/runs")
    def dispatch_shared() -> tuple[Json, int]:
        if service.is_on("lora-retired"):
            raise Gone("Shared Hosted Training for LoRA no longer accepts new runs")
        _refuse(problems_of_shared(request.get_json()))
        return {"run": service.dispatch_shared(request.get_json()).view()}, 201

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
        if not (lines := service.get(run_id).logs(request.args.get("component", "orchestrator"))):
            raise NotFound("Logs are not available yet")
        return {"logs": "".join(lines[-request.args.get("tail_lines", 1000, type=int) :])}

    @api.get("/rft/runs/<run_id>/checkpoints")
    def checkpoints(run_id: str) -> Json:
        views = [checkpoint.view() for checkpoint in service.get(run_id).checkpoints()]
        wanted = request.args.get("status_filter")
        return {"checkpoints": [view for view in views if wanted in (None, view["status"])]}

    # The vendor has not published its route for downloads. This one serves only the reference CLI.
    @api.get("/rft/runs/<run_id>/checkpoints/<checkpoint_id>/files")
    def files(run_id: str, checkpoint_id: str) -> Json:
        for checkpoint in service.get(run_id).checkpoints():
            if checkpoint.id == checkpoint_id and not service.is_on("checkpoint-files-lost"):
                return {"files": {name: content.hex() for name, content in checkpoint.files.items()}}
        raise NotFound("The specified key does not exist")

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


def create_app(service: TrainingService, key: str, admin_key: str) -> Flask:
    app = Flask(__name__)
    app.register_blueprint(_hosted_routes(service))
    app.register_blueprint(_routes_of_any_run(service))

    @app.before_request
    def authenticate() -> None:
        given = request.headers.get("Authorization", "").encode()
        ordinary, g.admin = (hmac.compare_digest(given, f"Bearer {one}".encode()) for one in (key, admin_key))
        if not (ordinary or g.admin):
            raise Unauthorized("Invalid API key")

    @app.after_request
    def identify(response: Response) -> Response:
        response.headers["X-Request-Id"] = secrets.token_hex(8)
        return response

    @app.errorhandler(HTTPException)
    def explain(error: HTTPException) -> tuple[Response, int]:
        return jsonify(detail=error.description), error.code or 500

    return app
