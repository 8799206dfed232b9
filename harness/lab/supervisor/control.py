"""Commands to a running part: one JSON line each way over a unix socket."""

import json
import os
import select
import socket
import threading
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from harness.core.errors import Inconclusive


@contextmanager
def short_address(path: Path) -> Iterator[str]:
    """A socket's address holds 107 bytes, and the state folder may be deeper than that."""
    folder = os.open(path.parent, os.O_PATH)
    try:
        yield f"/proc/self/fd/{folder}/{path.name}"
    finally:
        os.close(folder)


def serve(path: Path, commands: Mapping[str, Callable[..., Any]]) -> None:
    """Answers in background threads."""
    listener = socket.socket(socket.AF_UNIX)
    path.unlink(missing_ok=True)
    with short_address(path) as address:
        listener.bind(address)
    listener.listen()

    def accept() -> None:
        while True:
            threading.Thread(target=_answer, args=(listener.accept()[0], commands), daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()


def _answer(connection: socket.socket, commands: Mapping[str, Callable[..., Any]]) -> None:
    with connection, connection.makefile("rb") as lines, suppress(ConnectionError):
        try:
            command, args = json.loads(lines.readline())
            if command not in commands:
                raise Inconclusive(f"There is no such command. Choose from: {', '.join(sorted(commands))}.")
            reply = {"result": commands[command](**args)}
        except Exception as error:
            traceback.print_exc()
            reply = {"error": str(error) or repr(error)}
        connection.sendall(json.dumps(reply, default=str).encode() + b"\n")


def call(
    path: Path, command: str, args: Mapping[str, Any], while_waiting: Callable[[], None] | None = None
) -> Any:
    try:
        with socket.socket(socket.AF_UNIX) as connection, short_address(path) as address:
            connection.connect(address)
            connection.sendall(json.dumps([command, args], default=str).encode() + b"\n")
            while while_waiting and not select.select([connection], [], [], 0.2)[0]:
                while_waiting()
            with connection.makefile("rb") as lines:
                reply = json.loads(lines.readline())
    except (OSError, ValueError) as error:
        reply = {"error": f"the part is not up ({error})"}
    if "error" in reply:
        raise Inconclusive(f"The lab's {path.stem} could not do {command!r}: {reply['error']}", code="lab")
    return reply["result"]
