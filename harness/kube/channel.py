"""A process in a pod, spoken to in lines over the API server's `exec`."""

import json
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import urlencode

from harness.core.errors import Inconclusive
from harness.kube.client import KubeClient

_STDIN, _STDOUT = 0, 1


class Channel:
    """Requests must be repeatable: after a cut, the process is started again and asked again."""

    def __init__(self, client: KubeClient, pod_path: str, container: str, command: Sequence[str]) -> None:
        streams = [(name, "true") for name in ("stdin", "stdout", "stderr")]
        query = urlencode([("container", container), *streams, *(("command", word) for word in command)])
        self._client = client
        self._path = f"{pod_path}/exec?{query}"
        self._socket: Any = None

    def close(self) -> None:
        if self._socket:
            with suppress(Exception):
                self._socket.shutdown()
        self._socket = None

    def ask(self, request: object, gone: Any = lambda: None) -> Any:
        """`gone` raises if the pod can no longer answer."""
        import urllib3
        import websocket

        began, refused = time.monotonic(), None
        while True:
            credential, pool = self._client.session(refused)
            try:
                self._socket = self._socket or self._connect(credential, pool)
                return json.loads(self._exchange(json.dumps(request).encode()))
            except (websocket.WebSocketException, urllib3.exceptions.HTTPError, OSError) as error:
                self.close()
                gone()
                status = getattr(error, "status_code", None)
                final = status in (400, 404) or (status in (401, 403) and refused)
                if final or time.monotonic() - began > self._client.outage:
                    words = getattr(error, "resp_body", None) or error
                    raise Inconclusive(
                        f"Could not exec in {self._path.partition('/exec')[0]}: {words}"
                    ) from None
                refused = credential if status in (401, 403) else None
                time.sleep(0.2)

    def _connect(self, credential: Any, pool: Any) -> Any:
        import websocket

        # The socket comes from the pool of all other calls, so exec takes the same proxy and TLS.
        server = self._client.access.server
        route = pool.connection_from_url(server)
        connection = route._new_conn()
        connection.timeout = self._client.timeout
        if route.proxy and server.startswith("https"):
            route._prepare_proxy(connection)
        else:
            connection.connect()
        return websocket.create_connection(
            f"ws{server.removeprefix('http')}{self._path}",
            socket=connection.sock,
            header=[f"{name}: {value}" for name, value in self._client.headers(credential)],
            subprotocols=["v4.channel.k8s.io"],
            timeout=self._client.timeout,
            suppress_origin=True,
            redirect_limit=0,
        )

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
