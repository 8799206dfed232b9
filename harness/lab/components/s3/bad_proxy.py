"""A proxy that misbehaves in front of the real S3 server, as a broken cache would."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import httpx
from werkzeug import Request, Response
from werkzeug.serving import make_server

from harness.lab.stand_ins.web_server import Unlogged

Misdeed = Literal["flips-a-bit", "stale-listing", "drops-deletes", "hides-uploads"]
_DENIED = "<Error><Code>AccessDenied</Code><Message>Access Denied.</Message></Error>"


@contextmanager
def bad_proxy(endpoint: str, misdeed: Misdeed) -> Iterator[str]:
    """Gives its URL. It spoils each listing or delete once, so that teardown gets through."""
    seen: dict[str, bytes | None] = {}

    def relay(request: Request) -> Response:
        where = request.environ["RAW_URI"]
        if misdeed == "hides-uploads" and request.method == "GET" and "uploads" in request.args:
            return Response(_DENIED, 403)
        if misdeed == "drops-deletes" and request.method == "DELETE" and where not in seen:
            seen[where] = None
            return Response(status=204)
        # The signature covers the Host header, which therefore stays ours.
        reply = upstream.request(
            request.method, where, headers=list(request.headers), content=request.get_data()
        )
        body = reply.content
        if misdeed == "flips-a-bit" and request.method == "GET" and len(body) > 2**20:
            body = bytes([body[0] ^ 1]) + body[1:]
        if misdeed == "stale-listing" and "list-type" in request.args and "max-keys" not in request.args:
            body, seen[where] = seen.get(where) or body, None if where in seen else body
        return Response(body, reply.status_code, {"ETag": reply.headers.get("etag", "")})

    server = make_server("127.0.0.1", 0, Request.application(relay), threaded=True, request_handler=Unlogged)
    with httpx.Client(base_url=endpoint, trust_env=False, timeout=60) as upstream:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
            server.server_close()
