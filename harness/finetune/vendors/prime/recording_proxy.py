"""The recording proxy between a CLI under test and the API. It answers by itself, and forwards nothing."""

import json
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import urlsplit

from harness.core.ownership.names import random_tag
from harness.finetune.leaks import marker
from harness.finetune.vendors.prime.config import HOSTED_ROUTE, LORA_ROUTE

_PREFIX = "/api/v1"


@dataclass(frozen=True)
class RecordedRequest:
    method: str
    path: str  # without the prefix and the query
    query: str = ""
    body: Any = field(default=None, repr=False)

    def __str__(self) -> str:
        return f"{self.method} {self.path}"


@dataclass(frozen=True)
class ProxyReply:
    """What the recording proxy answers in place of a healthy service. `body` is JSON data, or bytes to send
    as they are.
    """

    status: int
    body: Any = field(default=None, repr=False)


ProxyAnswer = Callable[[RecordedRequest], ProxyReply]


class RecordingProxy(ThreadingHTTPServer):
    """`answers` injects replies, by `METHOD /path`. Any other request gets what a healthy service gives."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.run_id = f"run{random_tag(10)}"
        self.token = marker()
        self.requests: list[RecordedRequest] = []
        self.strays: list[str] = []  # other hosts that the CLI asked for, and was refused
        self.answers: Mapping[str, ProxyReply | ProxyAnswer] = {}
        self.otherwise: ProxyAnswer = self._healthy
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()

    def answer(self, request: RecordedRequest) -> ProxyReply:
        self.requests.append(request)
        reply = self.answers.get(str(request), self.otherwise)
        return reply if isinstance(reply, ProxyReply) else reply(request)

    def _healthy(self, request: RecordedRequest) -> ProxyReply:
        if str(request) == f"POST {HOSTED_ROUTE}":
            return ProxyReply(201, {"runId": self.run_id, "jobId": "job1", "tokenValue": self.token})
        if str(request) == f"POST {LORA_ROUTE}":
            times = dict.fromkeys(("createdAt", "updatedAt"), "2026-01-01T00:00:00Z")
            return ProxyReply(
                201, {"run": {"id": self.run_id, "userId": "user1", "status": "QUEUED", **times}}
            )
        if str(request) in (f"DELETE {route}/{self.run_id}" for route in (HOSTED_ROUTE, LORA_ROUTE)):
            return ProxyReply(200, {"runId": self.run_id, "deleted": True})
        return ProxyReply(404, {"detail": "Not Found"})


class _Handler(BaseHTTPRequestHandler):
    server: RecordingProxy

    def do_GET(self) -> None:
        if self.path.startswith("/"):
            url = urlsplit(self.path)
            request = RecordedRequest(self.command, url.path.removeprefix(_PREFIX), url.query, self._body())
            reply = self.server.answer(request)
        else:
            self.server.strays.append(urlsplit(self.path).hostname or self.path)
            reply = ProxyReply(403, {"detail": "The CLI under test may reach only the recording proxy"})
        body = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        self.send_response(reply.status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_PUT = do_PATCH = do_DELETE = do_CONNECT = do_GET

    def _body(self) -> Any:
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers.get("Transfer-Encoding", "").lower() == "chunked":
            while size := int(self.rfile.readline().partition(b";")[0], 16):
                raw += self.rfile.read(size + 2)[:size]
            self.rfile.readline()
        try:
            return json.loads(raw or "null")
        except ValueError:
            return raw.decode(errors="replace")

    def log_message(self, format: str, *args: Any) -> None:
        pass
