"""The cluster's long-running programs, which faults stop and start by name."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from harness.lab.cluster.network import Loopback
from harness.lab.supervisor.part import PartContext


@dataclass(frozen=True)
class Service:
    argv: Sequence[str | Path]
    ready: Callable[[], object]
    env: Mapping[str, str] = field(default_factory=dict)


class Services:
    def __init__(self, ctx: PartContext, network: Loopback) -> None:
        self._ctx = ctx
        self._network = network
        self.known: dict[str, Service] = {}

    def launch(self, name: str, extra_args: Sequence[str] = ()) -> None:
        service = self.known[name]
        self._ctx.stop(name)
        # Fewer garbage collections: on two cores, processor time is scarcer than memory.
        env = {"GOGC": "300", "KUBERNETES_SERVICE_HOST": "", **service.env}
        self._ctx.spawn(name, [*self._network.enter(), *service.argv, *extra_args], env)

    def wait(self, name: str) -> None:
        self._ctx.wait_until(f"{name} to be ready", self.known[name].ready, 180, log=name)

    def start(self, name: str, extra_args: Sequence[str] = ()) -> None:
        self.launch(name, extra_args)
        self.wait(name)

    def logged(self, name: str, *phrases: str) -> bool:
        """Whether the current run of a service has logged these phrases."""
        log = self._ctx.output(name)
        return all(phrase in log for phrase in phrases)
