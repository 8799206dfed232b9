"""A container is a process group with an empty home folder and only the variables that it was given."""

import json
import os
import shutil
import signal
import socket
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from harness.lab.supervisor.control import short_address

SOCKET = "fork_server.sock"


class Container:
    def __init__(self, pid: int, home: Path, log: Path) -> None:
        self._pid, self._home, self._log = pid, home, log
        self._process: psutil.Process | None = None
        with suppress(psutil.NoSuchProcess):
            self._process = psutil.Process(pid)

    def is_running(self) -> bool:
        return bool(self._process and self._process.is_running())

    def last_words(self) -> str:
        with suppress(OSError):
            return "".join(self._log.read_text(errors="replace").splitlines()[-1:])
        return ""

    def kill(self) -> None:
        """Call it once, and soon after the leader ends: a process id may be given out again."""
        with suppress(ProcessLookupError):
            os.killpg(self._pid, signal.SIGKILL)
        shutil.rmtree(self._home, ignore_errors=True)


class ContainerHost:
    def __init__(self, folder: Path, logs: Path) -> None:
        self._folder, self._logs = folder, logs

    def _ask(self, request: bytes) -> bytes:
        with socket.socket(socket.AF_UNIX) as connection, short_address(self._folder / SOCKET) as address:
            connection.connect(address)
            connection.sendall(request)
            connection.shutdown(socket.SHUT_WR)
            with connection.makefile("rb") as lines:
                return lines.readline()

    def is_ready(self) -> bool:
        return self._ask(b"") == b""

    def run(self, name: str, argv: Sequence[str], env: Mapping[str, str]) -> Container:
        home, log = self._folder / "containers" / name, self._logs / f"{name}.log"
        home.mkdir(parents=True, exist_ok=True)
        request = {"argv": list(argv), "env": dict(env), "home": str(home), "log": str(log)}
        return Container(int(self._ask(json.dumps(request).encode() + b"\n")), home, log)
