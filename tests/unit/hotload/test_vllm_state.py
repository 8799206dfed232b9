"""Whether a vLLM server could be put back, judged on staged replies. `test_vllm.py` asks the real server."""

from collections import Counter
from contextlib import closing

import pytest
from flask import Flask, request

from harness.core.target import Target
from harness.hotload.vllm.server import VllmWeights
from harness.lab.stand_ins.web_server import serve_in_background


def staged(root="/models/base", revision=None, earlier=(), metrics=True):
    app, calls = Flask(__name__), Counter((handler, "POST", status) for handler, status in earlier)
    replies = {
        "v1/models": {"data": [{"id": "base", "root": root}]},
        "is_paused": {"is_paused": False},
        "server_info": {"vllm_config": f"model='{root}', revision={revision}, tokenizer_revision=abc, "},
    }

    @app.route("/<path:route>", methods=["GET", "POST"])
    def answer(route):
        if route != "metrics":
            return replies.get(route, {"success": True})
        line = 'http_requests_total{{handler="{}",method="{}",status="{}"}} {}.0\n'
        return "".join(
            line.format(*labels, count) for labels, count in calls.items()
        ), 200 if metrics else 404

    @app.after_request
    def count(reply):
        calls[
            request.path if request.url_rule else "none", request.method, f"{reply.status_code // 100}xx"
        ] += 1
        return reply

    target = Target.model_validate({"hotload": {"vendor": "vllm", "api_url": serve_in_background(app)}})
    return closing(VllmWeights(target, None, 1))


@pytest.mark.parametrize(
    ("server", "words"),
    [
        ({"earlier": [("/collective_rpc", "2xx")]}, "others have been swapped in"),
        ({"earlier": [("/update_weights", "2xx")]}, "others have been swapped in"),
        ({"metrics": False}, "its /metrics do not show"),
        ({"root": "org/model", "revision": "step-900"}, "revision step-900 of org/model"),
    ],
)
def test_weights_that_a_reload_would_not_bring_back_are_noticed(server, words):
    with staged(**server) as engine:
        assert words in engine.what_would_be_lost(engine.state())


@pytest.mark.parametrize("server", [{}, {"root": "org/model"}, {"earlier": [("/collective_rpc", "4xx")]}])
def test_a_server_on_its_first_weights_is_used_again_after_our_own_swaps(server):
    with staged(**server) as engine:
        for _ in range(2):
            assert engine.what_would_be_lost(state := engine.state()) is None
            engine.swap("a", "/swaps/a")
            assert engine.restore(state)
