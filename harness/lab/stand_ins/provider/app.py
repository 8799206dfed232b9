"""Both stand-ins and their meter, on one loopback port."""

from collections.abc import Mapping

from flask import Flask, request
from flask.typing import ResponseReturnValue

from harness.lab.stand_ins.provider.backend import ProviderBackend
from harness.lab.stand_ins.provider.runpod.account import Account
from harness.lab.stand_ins.provider.runpod.management import management
from harness.lab.stand_ins.provider.runpod.queue import queue
from harness.lab.stand_ins.provider.runpod.worker_routes import hooks
from harness.lab.stand_ins.provider.vast.api import vast
from harness.lab.stand_ins.provider.vast.market import Market
from harness.lab.stand_ins.web_server import serve_in_background


def serve(backend: ProviderBackend, keys: Mapping[str, str]) -> str:
    app, account = Flask(__name__), Account(backend)
    app.register_blueprint(management(account, keys["runpod"]), url_prefix="/runpod/api/v2")
    app.register_blueprint(queue(account, keys["runpod"]), url_prefix="/runpod/queue/v2")
    app.register_blueprint(hooks(account), url_prefix="/runpod/worker")
    app.register_blueprint(vast(Market(backend), keys["vast"]), url_prefix="/vast")

    @app.get("/meter")
    def meter() -> ResponseReturnValue:
        return {"usd": backend.meter.usd(request.args["name"])}

    url = serve_in_background(app)
    account.url = f"{url}/runpod"
    return url
