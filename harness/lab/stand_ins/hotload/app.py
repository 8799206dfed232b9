"""The stand-in as one WSGI application, with the unreliable network that a switch puts before it."""

import hmac
import random
import socket
from contextlib import suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

from flask import Flask, Response, g, request

from harness.lab.stand_ins.hotload.api import control_routes
from harness.lab.stand_ins.hotload.gateway import gateway_routes
from harness.lab.stand_ins.hotload.refusal import Refusal, require
from harness.lab.stand_ins.hotload.service import HotloadApi
from harness.lab.stand_ins.web_server import read_switch


def make_app(service: HotloadApi, token: str, switches: Path) -> Flask:
    """The switch `flaky` holds the share of calls to lose, half before they act and half after."""
    app = Flask(__name__)
    app.register_blueprint(control_routes(service))
    app.register_blueprint(gateway_routes(service))

    @app.before_request
    def admit() -> Response | None:
        request.get_data()
        lost = random.random() < float(read_switch(switches, "flaky") or 0)
        if lost and random.random() < 0.5:
            return _lose_reply(service)
        g.lose_reply = lost
        given = request.headers.get("Authorization", "").encode()
        known = hmac.compare_digest(given, f"Bearer {token}".encode()) or service.is_on("any-token")
        require(known, "invalid token", "unauthenticated")
        return None

    @app.after_request
    def send(response: Response) -> Response:
        response.headers["X-Request-Id"] = uuid4().hex
        return _lose_reply(service) if g.get("lose_reply") else response

    @app.errorhandler(Refusal)
    def refuse(refusal: Refusal) -> tuple[dict[str, Any], int]:
        if request.blueprint == "gateway":
            return {"error": {"message": str(refusal), "code": refusal.status}}, refusal.status
        return {"code": refusal.number, "message": str(refusal), "details": []}, refusal.status

    return app


def _lose_reply(service: HotloadApi) -> Response:
    service.counts["lost reply"] += 1
    status = random.choice([502, 503, None])
    if status is None:
        with suppress(OSError):
            request.environ["werkzeug.socket"].shutdown(socket.SHUT_RDWR)
    return Response("<html><body>upstream connect error</body></html>", status or 502, mimetype="text/html")
