"""The faults in which a platform meddles with a job, alike for both stand-ins.

Only this module knows what the job's order holds.
"""

import json
import threading
import time
from base64 import b64encode, urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Literal
from urllib.request import ProxyHandler, Request, build_opener

from harness.lab.stand_ins.provider.backend import ProviderBackend


def _open(request: str | Request) -> Any:
    with build_opener(ProxyHandler({})).open(request, timeout=10) as reply:
        return json.loads(reply.read() or "null")


def tampered(
    backend: ProviderBackend,
    order_url: str,
    exists: Callable[[], bool],
    drop: Callable[[], None],
    is_first: bool = True,
) -> str:
    """The order that the worker gets. `drop` ends the job as a preemption would."""
    if backend.has("ghost-heartbeat"):
        threading.Thread(target=_haunt, args=(order_url, exists), daemon=True).start()
    if backend.has("hung-job-dropped"):
        threading.Thread(target=_drop_once_hung, args=(order_url, exists, drop), daemon=True).start()
    if backend.has("crossed-result"):
        order = _open(order_url) | {"job": "another-customers-job", "lesson": "777"}
    elif backend.has("input-corrupted") or (backend.has("later-input-corrupted") and not is_first):
        order = _open(order_url) | {"lesson": "777"}
    elif backend.has("upload-cut"):
        order = _open(order_url)
        order["put"]["adapter"] = order["put"]["adapter"][:-8]
    else:
        return order_url
    return "data:application/json;base64," + b64encode(json.dumps(order).encode()).decode()


def tampered_env(
    backend: ProviderBackend, env: dict[str, str], exists: Callable[[], bool], drop: Callable[[], None]
) -> dict[str, str]:
    """The same, where the order's address comes in numbered variables."""
    pieces = sorted(name for name in env if name.startswith("MLC_ORDER"))
    if not pieces:
        return env
    url = tampered(backend, urlsafe_b64decode("".join(map(env.__getitem__, pieces))).decode(), exists, drop)
    return env | dict.fromkeys(pieces, "") | {pieces[0]: urlsafe_b64encode(url.encode()).decode()}


def answer_to_cancel(
    backend: ProviderBackend, has_started: bool, is_repeat: bool
) -> Literal["stop", "pretend", "restart", "nothing"]:
    if backend.has("cancel-does-nothing") or (has_started and backend.has("running-job-not-cancelled")):
        return "nothing"
    if backend.has("cancel-ignored" if has_started else "cancelled-job-starts"):
        return "pretend"
    return "restart" if is_repeat and backend.has("second-cancel-restarts") else "stop"


def ignores_first_delete(backend: ProviderBackend, name: str, is_stopped: bool) -> bool:
    return (
        backend.has("first-delete-ignored")
        or (backend.has("retry-survives-delete") and name.endswith("-r1"))
        or (backend.has("stopped-survives-delete") and is_stopped)
    )


def is_deleted_too(backend: ProviderBackend, other: str, name: str, is_stopped: bool) -> bool:
    """Whether deleting `name` takes `other` with it."""
    return backend.has("delete-takes-namesakes") and is_stopped and other[:28] == name[:28]


def _drop_once_hung(order_url: str, exists: Callable[[], bool], drop: Callable[[], None]) -> None:
    """Midway between the end of one stall limit and the end of the next."""
    order = _open(order_url)
    while exists():
        with suppress(OSError):
            if _open(order["get"]["heartbeat"])["phase"] == "last":
                time.sleep(order["pauses_before_hang"][0] * 6)
                drop()
                return
        time.sleep(0.1)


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
