"""The cluster's long-running programs, which faults stop and start by name."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol

from harness.core.errors import Inconclusive
from harness.lab.cluster.network import Loopback
from harness.lab.supervisor.part import PartContext

EVERY_GROUP = "*"


@dataclass(frozen=True)
class Daemon:
    """A program in the control plane's network. It runs in the cluster's folder, which holds `pki/`."""

    argv: Sequence[str | Path]
    ready: Callable[[], object]
    env: Mapping[str, str] = field(default_factory=dict)
    restart_for: Sequence[str] = ()
    """API groups whose CRDs it would be slow to notice, were they added while it runs."""
    after_stop: Callable[[], None] | None = None


class Pausable(Protocol):
    def start(self) -> None: ...
    def stop(self) -> None: ...


class Daemons:
    def __init__(self, ctx: PartContext, network: Loopback) -> None:
        self._ctx = ctx
        self._network = network
        self._running: dict[str, Sequence[str]] = {}
        self.known: dict[str, Daemon] = {}
        self.threads: dict[str, Pausable] = {}
        """Controllers that run inside the keeper, and are stopped and started like the others."""

    def run(self, name: str, daemon: Daemon) -> None:
        """Adds a program, and returns once it is ready."""
        self.known[name] = daemon
        self.start(name)

    def launch(self, name: str, extra_args: Sequence[str] = ()) -> None:
        daemon = self.known[name]
        self._ctx.stop(name)
        # Fewer garbage collections: on two cores, processor time is scarcer than memory.
        env = {"GOGC": "300", "KUBERNETES_SERVICE_HOST": "", **daemon.env}
        self._ctx.spawn(name, [*self._network.enter(), *daemon.argv, *extra_args], env)
        self._running[name] = extra_args

    def wait(self, name: str) -> None:
        self._ctx.wait_until(f"{name} to be ready", self.known[name].ready, 180, log=name)

    def start(self, name: str, extra_args: Sequence[str] = ()) -> None:
        """Also restarts one that runs. The extra arguments last until its next start."""
        if self._checked(name) in self.threads:
            self.threads[name].start()
        else:
            self.launch(name, extra_args)
            self.wait(name)

    def stop(self, name: str) -> None:
        if self._checked(name) in self.threads:
            self.threads[name].stop()
            return
        self._ctx.stop(name)
        self._running.pop(name, None)
        if after_stop := self.known[name].after_stop:
            after_stop()

    def add_arguments(self, name: str, *arguments: str) -> None:
        """Restarts a program with arguments that it then keeps."""
        self.known[name] = replace(self.known[name], argv=[*self.known[name].argv, *arguments])
        self.start(name)

    def notice(self, groups: Collection[str]) -> None:
        """Restarts those that would be slow to find the kinds just added to these API groups."""
        stale = [
            name
            for name in self._running
            if groups and {*groups, EVERY_GROUP}.intersection(self.known[name].restart_for)
        ]
        for name in stale:
            self.launch(name, self._running[name])
        for name in stale:
            self.wait(name)

    def logged(self, name: str, *phrases: str) -> bool:
        """Whether the current run of a program has logged these phrases."""
        log = self._ctx.output(name)
        return all(phrase in log for phrase in phrases)

    def _checked(self, name: str) -> str:
        names = sorted([*self.known, *self.threads])
        if name not in names:
            raise Inconclusive(f"It runs no {name!r}. Choose from: {', '.join(names)}.")
        return name
