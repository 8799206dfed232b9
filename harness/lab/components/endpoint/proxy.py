"""A reverse proxy with the faults of real ones. Each is a switch."""

import itertools
import json
import time
from collections.abc import Iterator
from pathlib import Path

import httpx
from flask import Flask, Response, request

from harness.lab.stand_ins.web_server import is_on

_STALL_SECONDS = 10
_FLUSH_SECONDS = 2
_EVENTS_A_FLUSH = 16


def _ending(reason: str) -> str:
    chunk = {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]}
    return f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n"


def proxy_to(server: str, switches: Path) -> Flask:
    app, upstream = Flask(__name__), httpx.Client(base_url=server, trust_env=False, timeout=60)
    numbers, stalled_until = itertools.count(), 0.0

    @app.get("/v1/models")
    def models() -> Response:
        nonlocal numbers
        numbers = itertools.count()  # a run asks this first
        return Response(upstream.get("/v1/models").content, mimetype="application/json")

    def relay(body: bytes, number: int) -> Iterator[str]:
        if number % 10 and is_on(switches, "replies-empty"):
            yield _ending("stop")
            return
        with upstream.stream("POST", "/v1/chat/completions", content=body) as reply:
            events = (f"{line}\n\n" for line in reply.iter_lines() if line)
            if is_on(switches, "replies-buffered"):
                whole = "".join(events)
                time.sleep(_FLUSH_SECONDS)
                yield whole
            for count, event in enumerate(events, 1):
                if count == _EVENTS_A_FLUSH and number % 4 == 1 and is_on(switches, "streams-cut"):
                    return
                if count == _EVENTS_A_FLUSH and number % 10 and is_on(switches, "replies-aborted"):
                    yield _ending("abort")
                    return
                if count % _EVENTS_A_FLUSH == 0 and is_on(switches, "tokens-in-bursts"):
                    time.sleep(_FLUSH_SECONDS)
                yield event

    @app.post("/v1/chat/completions")
    def completions() -> Response:
        nonlocal stalled_until
        if is_on(switches, "requests-refused"):
            return Response('{"detail": "stream_options: Extra inputs are not permitted"}', 422)
        if (number := next(numbers)) == 4 and is_on(switches, "server-stalls"):
            stalled_until = time.monotonic() + _STALL_SECONDS
        time.sleep(max(0, stalled_until - time.monotonic()))
        return Response(relay(request.get_data(), number), mimetype="text/event-stream")

    return app
