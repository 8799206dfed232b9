"""The faults in which a platform meddles with a job. Only this module knows what the job's order holds."""

import json
import threading
import time
from base64 import b64encode
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.request import ProxyHandler, Request, build_opener

from harness.lab.stand_ins.provider.backend import ProviderBackend


def _open(request: str | Request) -> Any:
    with build_opener(ProxyHandler({})).open(request, timeout=10) as reply:
        return json.loads(reply.read() or "null")


def tampered(backend: ProviderBackend, order_url: str, exists: Callable[[], bool]) -> str:
    """The order that the worker gets."""
    if backend.has("ghost-heartbeat"):
        threading.Thread(target=_haunt, args=(order_url, exists), daemon=True).start()
    if backend.has("crossed-result"):
        other = _open(order_url) | {"job": "another-customers-job", "lesson": "777"}
        return "data:application/json;base64," + b64encode(json.dumps(other).encode()).decode()
    return order_url


def _haunt(order_url: str, exists: Callable[[], bool]) -> None:
    """Goes on writing the heartbeat once the job has stopped, as a sidecar would."""
    order = _open(order_url)
    while exists():
        with suppress(OSError):
            heartbeat = _open(order["get"]["heartbeat"])
            if heartbeat["phase"] == "last" and exists():
                body = json.dumps(heartbeat | {"beat": heartbeat["beat"] + 1}).encode()
                _open(
                    Request(
                        order["put"]["heartbeat"], body, {"Content-Type": "application/json"}, method="PUT"
                    )
                )
        time.sleep(0.3)
