"""What a component of the lab is given, and what it gives back. `components.py` says what one is."""

import os
import socket
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from harness.core.errors import Inconclusive
from harness.lab.stacks.releases import RELEASES
from harness.lab.supervisor import processes
from harness.lab.supervisor.components import is_add_on, keeper_of
from harness.lab.supervisor.layout import PartFiles, open_lock, tail, take_lock
from harness.lab.supervisor.target import publish

PARTS = ("cluster", "s3", "hotload", "finetune", "provider")
"""What a bare `lab up` starts."""
STACKS = tuple(RELEASES)
DEFAULT_NODES, MOST_NODES = 2, 16

Say = Callable[[str], None]
T = TypeVar("T")


@dataclass
class Started:
    """What a component's `start` returns.

    - `target` is deep-merged into the lab's target file. Lists concatenate.
    - `env` holds secrets, which are written to `secrets.env` beside the target.
    - `info` is for other components and for tests.
    - `overrides` is a JSON merge patch over the target, once every component's share is in it.
    """

    target: dict[str, Any] = field(default_factory=dict)
    env: dict[str, str] = field(default_factory=dict)
    info: dict[str, Any] = field(default_factory=dict)
    overrides: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class LabSetup:
    """How a part is started. One that is already up stays as it is."""

    stack: str = STACKS[0]
    nodes: int | None = None
    add_ons: Sequence[str] = ()
    residents: bool = True
    """Whether the cluster holds a tenant's queues, service and runtime."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """For each component, whatever it documents."""


def read_started(lab: Path, name: str) -> Started | None:
    ready = PartFiles(lab, keeper_of(name)).read_ready()
    if ready and is_add_on(name):
        ready = ready["info"]["add_ons"].get(name)
    return None if ready is None else Started(**ready)


class PartContext:
    """A part's view of the lab. It lives in the part's keeper process."""

    def __init__(self, files: PartFiles, setup: LabSetup | None = None) -> None:
        self._files = files
        self._children: dict[str, subprocess.Popen[bytes]] = {}
        self._log_starts: dict[str, int] = {}
        self._ports: set[int] = set()
        self._named_ports: dict[str, int] = {}
        self.folder = files.scratch
        self.lab_folder = files.lab
        self.switches = files.switches
        self.logs = files.logs
        self.setup = setup or LabSetup()
        self.stack = self.setup.stack
        self.commands: dict[str, Callable[..., Any]] = {}

    def say(self, progress: str) -> None:
        """Shows a line to whoever waits for this part."""
        with self._files.progress.open("a") as file:
            file.write(progress + "\n")

    def is_on(self, switch: str) -> bool:
        return (self.switches / switch).exists()

    def spawn(
        self, name: str, argv: Sequence[str | Path], env: Mapping[str, str] | None = None
    ) -> subprocess.Popen[bytes]:
        """Starts a child that logs to `<logs>/<name>.log` and dies with the part.

        `env` is laid over the keeper's own environment, from which proxies are dropped.
        """
        inherited = {key: value for key, value in os.environ.items() if not key.lower().endswith("_proxy")}
        self._log_starts[name] = self.log(name).stat().st_size if self.log(name).exists() else 0
        child = processes.spawn(argv, {**inherited, **(env or {})}, self.folder, self.log(name))
        self._children[name] = child
        return child

    def stop(self, name: str) -> None:
        """Kills a spawned child and its descendants, if it runs."""
        if child := self._children.pop(name, None):
            if child.poll() is None:
                processes.kill_descendants(child.pid)
            child.kill()
            child.wait()

    def log(self, name: str) -> Path:
        return self.logs / f"{name}.log"

    def output(self, name: str) -> str:
        """What a child has logged since it was last spawned."""
        with self.log(name).open("rb") as log:
            log.seek(self._log_starts[name])
            return log.read().decode(errors="replace")

    def dead_children(self) -> list[str]:
        return [name for name, child in list(self._children.items()) if child.poll() is not None]

    def free_port(self) -> int:
        while True:
            with socket.socket() as probe:
                probe.bind(("127.0.0.1", 0))
                port: int = probe.getsockname()[1]
            if port not in self._ports:
                self._ports.add(port)
                return port

    def port_for(self, purpose: str) -> int:
        """A free port, and the same one each time."""
        return self._named_ports.setdefault(purpose, self.free_port())

    def wait_until(
        self, what: str, condition: Callable[[], T | None], seconds: float = 60, *, log: str | None = None
    ) -> T:
        """Returns the condition's first true value. An exception from it means "not yet".

        `log` names the child whose log explains a missed deadline.
        """
        began = time.monotonic()
        while True:
            last_error = ""
            try:
                if value := condition():
                    return value
            except Exception as error:
                last_error = f" Last error: {error}"
            if dead := self.dead_children():
                status = self._children[dead[0]].returncode
                raise Inconclusive(
                    f"{dead[0]} exited with status {status} while the lab waited for {what}."
                    + tail(self.log(dead[0]))
                )
            waited = time.monotonic() - began
            if waited > seconds:
                blamed = log or next(reversed(self._children), "keeper")
                raise Inconclusive(f"Waited {seconds:g} s for {what}.{last_error}{tail(self.log(blamed))}")
            time.sleep(min(0.02 + waited / 20, 0.15))

    def started(self, component: str) -> Started | None:
        return read_started(self.lab_folder, component)

    def hold(self, part: str) -> None:
        """Waits for a part that was launched with this one, and keeps it up for as long as this one is."""
        take_lock(open_lock(PartFiles(self.lab_folder, part).users_lock), shared=True)
        self.wait_for(part)

    def wait_for(self, part: str) -> Started:
        while (started := self.started(part)) is None:
            if not PartFiles(self.lab_folder, part).is_alive():
                raise Inconclusive(f"It needs the lab's {part}, which did not start.")
            time.sleep(0.05)
        return started

    def command(self, name: str, handler: Callable[..., Any]) -> None:
        """Has `Lab.control(component, name, **args)` call `handler(**args)`; both ways travel as JSON."""
        self.commands[name] = handler

    def publish(self, started: Started) -> None:
        """Rewrites the lab's target. The keeper does so after `start`; a command may do so again."""
        publish(self._files, asdict(started))
