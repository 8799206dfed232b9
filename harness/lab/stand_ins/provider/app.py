"""Both stand-ins and their meter, on one loopback port."""

from collections.abc import Mapping

from flask import Flask, request
from flask.typing import ResponseReturnValue

from harness.lab.stand_ins.provider.runpod_fleet import Fleet
from harness.lab.stand_ins.provider.runpod_hooks import hooks
from harness.lab.stand_ins.provider.runpod_management import management
from harness.lab.stand_ins.provider.runpod_queue import queue
from harness.lab.stand_ins.provider.vast_api import vast
from harness.lab.stand_ins.provider.vast_market import Market
from harness.lab.stand_ins.provider.world import World
from harness.lab.stand_ins.web_server import serve_in_background


def serve(world: World, keys: Mapping[str, str]) -> str:
    app, fleet = Flask(__name__), Fleet(world)
    app.register_blueprint(management(fleet, keys["runpod"]), url_prefix="/runpod/api/v2")
    app.register_blueprint(queue(fleet, keys["runpod"]), url_prefix="/runpod/queue/v2")
    app.register_blueprint(hooks(fleet), url_prefix="/runpod/worker")
    app.register_blueprint(vast(Market(world), keys["vast"]), url_prefix="/vast")

    @app.get("/meter")
    def meter() -> ResponseReturnValue:
        return {"usd": world.meter.usd(request.args["name"])}

    url = serve_in_background(app)
    fleet.url = f"{url}/runpod"
    return url
