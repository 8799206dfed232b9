"""A process in a pod, spoken to in lines over the API server's `exec`."""

import json
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import websocket

from harness.core.errors import Inconclusive
from harness.kube.api.client import KubeClient, KubeError

_STDIN, _STDOUT = 0, 1


class PodProcess:
    """Requests must be repeatable: after a cut, the process is started again and asked again."""

    def __init__(self, client: KubeClient, pod_path: str, container: str, command: Sequence[str]) -> None:
        self._client = client
        self._pod_path = pod_path
        self._query = {"container": container, "command": list(command)}
        self._response: Any = None
        self._socket: Any = None

    def close(self) -> None:
        with suppress(Exception):  # it may never have opened, or have been cut
            self._response.close()
        self._response = self._socket = None

    def ask(self, request: object, gone: Callable[[], None] = lambda: None, tries: int | None = None) -> Any:
        """`gone` raises if the pod can no longer answer. `tries` is for a program that may not be there."""
        began, attempt = time.monotonic(), 0
        while True:
            attempt += 1
            try:
                self._socket = self._socket or self._connect()
                return json.loads(self._exchange(json.dumps(request).encode()))
            except (websocket.WebSocketException, KubeError, OSError) as error:
                self.close()
                gone()
                final = isinstance(error, KubeError) and error.status in (400, 401, 403, 404)
                if final or attempt == tries or time.monotonic() - began > self._client.outage:
                    raise Inconclusive(f"Could not exec in {self._pod_path}: {error}") from None
                time.sleep(0.2)

    def _connect(self) -> Any:
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), "true")
        self._response = self._client.upgrade(f"{self._pod_path}/exec", **self._query, **streams)
        socket = websocket.WebSocket()
        socket.sock, socket.connected = self._response.connection.sock, True
        socket.settimeout(self._client.timeout)
        return socket

    def _exchange(self, request: bytes) -> bytes:
        self._socket.send_binary(bytes([_STDIN]) + request + b"\n")
        answer = complaints = b""
        while not answer.endswith(b"\n"):
            frame = self._socket.recv()
            if not frame:
                raise ConnectionError(f"the process ended: {complaints.decode(errors='replace')[-500:]}")
            if frame[0] == _STDOUT:
                answer += frame[1:]
            else:
                complaints += frame[1:]
        return answer
