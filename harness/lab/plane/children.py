"""The plane's processes. They are the command's own children, and die with it however it ends."""

import socket
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import httpx

from harness.core.errors import Inconclusive
from harness.lab.supervisor import processes
from harness.lab.supervisor.layout import tail

_START_SECONDS = 180


class Exited(Inconclusive):
    pass


class Children:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._running: dict[str, subprocess.Popen[bytes]] = {}
        self._ports: dict[str, socket.socket] = {}

    def port(self, purpose: str) -> int:
        """A loopback port that stays bound here, so that nothing takes it before its program listens."""
        if purpose not in self._ports:
            held = self._ports[purpose] = socket.socket()
            held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            held.bind(("127.0.0.1", 0))
        return int(self._ports[purpose].getsockname()[1])

    def log(self, name: str) -> Path:
        return self._folder / f"{name}.log"

    def spawn(self, name: str, argv: Sequence[str | Path], *, heap_mib: int = 300) -> None:
        self.stop(name)
        self.log(name).unlink(missing_ok=True)
        # Nothing of the user's environment: no kubeconfig, no proxy and no cloud's credentials.
        env = {
            "HOME": str(self._folder),
            "TMPDIR": str(self._folder / "tmp"),
            "KUBECONFIG": "pki/admin.kubeconfig",
            "GOGC": "400",
            "GOMEMLIMIT": f"{heap_mib}MiB",
        }
        self._running[name] = processes.spawn(argv, env, self._folder, self.log(name))

    def require_alive(self) -> None:
        for name, child in self._running.items():
            if child.poll() is not None:
                ending = f"exited with status {child.returncode}.{tail(self.log(name))}"
                raise Exited(f"The private control plane's {name} {ending}")

    def wait_ready(self, name: str, ready: Callable[[], object]) -> None:
        end = time.monotonic() + _START_SECONDS
        while time.monotonic() < end:
            self.require_alive()
            with suppress(httpx.HTTPError):
                if ready():
                    return
            time.sleep(0.03)
        raise Inconclusive(
            f"The private control plane's {name} was not ready in {_START_SECONDS} s.{tail(self.log(name))}"
        )

    def stop(self, *names: str) -> None:
        ending = [self._running.pop(name) for name in names if name in self._running]
        for child in ending:
            child.kill()
        for child in ending:
            child.wait()

    def close(self) -> None:
        self.stop(*self._running)
        for held in self._ports.values():
            held.close()
