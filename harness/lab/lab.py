"""The handle through which runs, commands and tests use a lab."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.core.errors import Inconclusive, UsageError
from harness.core.ownership import ledger
from harness.core.paths import state_dir
from harness.core.support.files import write_privately
from harness.lab.sites import NO_SITE, SITES, components_of, nodes_of
from harness.lab.supervisor import components, control, lifecycle
from harness.lab.supervisor.components import CLUSTER
from harness.lab.supervisor.layout import PartFiles, locked, tail
from harness.lab.supervisor.part import MOST_NODES, PARTS, STACKS, LabSetup, Say, Started, read_started
from harness.lab.supervisor.target import KUBECONFIG, TARGET

REQUIRE_NODES = "MLCONFORM_REQUIRE_NODES"


@dataclass(frozen=True)
class PartStatus:
    name: str
    state: str
    """`down`, `starting`, `up`, or `broken` when one of its programs has died."""
    kept: bool
    in_use: bool
    dead: list[str]
    switches: list[str]
    logs: Path


def _quiet(_: str) -> None:
    pass


class Lab:
    """The local platform. `Lab()` is the one that `mlconform` uses; one in another `folder` runs beside it."""

    def __init__(self, folder: Path | str | None = None) -> None:
        self.folder = Path(folder or state_dir() / "lab").absolute()
        self.target_file = self.folder / TARGET
        self.kubeconfig = self.folder / KUBECONFIG

    @contextmanager
    def use(
        self,
        names: Iterable[str],
        *,
        extras: Iterable[str] = (),
        say: Say = _quiet,
        stack: str | None = None,
        nodes: int | None = None,
        residents: bool = True,
        settings: Mapping[str, Any] | None = None,
    ) -> Iterator[Path]:
        """A block with these components up, which gives the target file. It stops those neither kept nor in use.

        A cluster that is already up must have the `stack` and `nodes` asked for. `residents` and `settings`
        count only when it starts, so give a lab that needs them a folder of its own.
        """
        add_ons = [name for name in components.names() if components.is_add_on(name)]
        order = components.start_order([*names, *(components.choose("extra", e, add_ons) for e in extras)])
        if nodes is not None and not 0 <= nodes <= MOST_NODES:
            raise UsageError(f"The lab cannot have {nodes} nodes. Give a number from 0 to {MOST_NODES}.")
        chosen_stack = components.choose("stack", STACKS[0] if stack is None else stack, STACKS)
        if CLUSTER in order.parts and nodes is None and os.environ.get(REQUIRE_NODES) == "true":
            self._require_nodes()
        with self._running(
            order, LabSetup(chosen_stack, nodes, order.add_ons, residents, settings or {}), say
        ):
            if CLUSTER in order.parts:
                self._require_cluster_with(stack, nodes)
            yield self.target_file

    def up(
        self,
        names: Iterable[str] | None = None,
        stack: str = STACKS[0],
        extras: Iterable[str] = (),
        say: Say = _quiet,
        *,
        nodes: int | None = None,
        site: str | None = None,
    ) -> Path:
        """Starts these components, or those of a bare `lab up`, and keeps them until `down`."""
        chosen, extras = list(PARTS if names is None else names), list(extras)
        if site is not None:
            components.choose("site", site, [*SITES, NO_SITE])
            chosen += components_of(site)
            if nodes is not None and nodes_of(site) not in (None, nodes):
                raise UsageError(f"The site {site} has {nodes_of(site)} nodes. Drop --nodes.")
            nodes = nodes_of(site) or nodes
        with self.use(chosen, extras=extras, say=say, stack=stack, nodes=nodes):
            for name in components.start_order([*chosen, *extras]).parts:
                self._files(name).keep.touch()
            if site is not None:
                self._tell_cluster("site", say, name=site, keep=True)
        return self.target_file

    @contextmanager
    def site(self, name: str, say: Say = _quiet) -> Iterator[Path]:
        """A block with a kind of real cluster staged, which gives the target file. A kept site stays on."""
        components.choose("site", name, SITES)
        with self.use(components_of(name), say=say, nodes=nodes_of(name)):
            try:
                with locked(PartFiles(self.folder, "sites").users_lock, shared=True):
                    if self.staged_site() not in (None, name):
                        raise UsageError(
                            f"The lab stages the site {self.staged_site()}. Wait for the run that uses it, "
                            f"or take it off with `mlconform lab up --only cluster --site {NO_SITE}`."
                        )
                    self._tell_cluster("site", say, name=name, keep=False)
                    yield self.target_file
            finally:
                if self.started(CLUSTER):
                    self.control(CLUSTER, "site_done")

    def staged_site(self) -> str | None:
        return (self.started(CLUSTER) or Started()).info.get("site")

    def down(self) -> None:
        """Stops every part, in use or not, and returns when they are gone."""
        parts = self._ever_launched()
        lifecycle.wait_gone(parts, force=True)
        if parts:
            with locked(self._launch_lock):
                lifecycle.clear_remains(parts)
                self._forget_if_stopped()

    def status(self) -> list[PartStatus]:
        """The state of each part."""
        # The usual parts, and any other that runs. The cluster's add-ons count as the cluster.
        others = [files.name for files in self._ever_launched() if files.is_alive()]
        return [self._status(self._files(name)) for name in dict.fromkeys([*PARTS, *others])]

    def is_up(self) -> bool:
        return any(files.read_ready() is not None for files in self._ever_launched())

    def started(self, component: str) -> Started | None:
        return read_started(self.folder, component)

    def control(self, component: str, command: str, /, **args: Any) -> Any:
        """Runs one of a component's commands, and returns its answer once it has taken effect."""
        return control.call(self._files(component).socket, command, args)

    @contextmanager
    def switch(self, component: str, name: str, value: str = "") -> Iterator[None]:
        """A block in which the component's switch `name` is on, and holds `value`."""
        if self.started(component) is None:
            raise Inconclusive(
                f"The lab's {component} is not up, so {name!r} cannot be switched.", code="lab"
            )
        file = self._files(component).switches / name
        write_privately(file, value)
        try:
            yield
        finally:
            file.unlink(missing_ok=True)

    @property
    def _launch_lock(self) -> Path:
        return self.folder / "run" / "launch.lock"

    def _files(self, component: str) -> PartFiles:
        return PartFiles(self.folder, components.keeper_of(component))

    def _tell_cluster(self, command: str, say: Say, **args: Any) -> None:
        files = self._files(CLUSTER)
        control.call(files.socket, command, args, lifecycle.ProgressRelay(files, say).relay)

    def _ever_launched(self) -> list[PartFiles]:
        every = (PartFiles(self.folder, name) for name in components.names())
        return [files for files in every if files.alive_lock.exists()]

    def _require_nodes(self) -> None:
        running = self.started(CLUSTER)
        if running and not running.info["pods"]:
            raise UsageError("The lab already runs with no nodes. Run `mlconform lab down` first.")
        if not running and not components.load(CLUSTER).fully_works():
            raise UsageError(
                f"The lab would have no nodes, so no case could run a pod ({REQUIRE_NODES} is set). "
                "Nodes take root, or sudo with no password in the Action, and a container must be privileged."
            )

    def _require_cluster_with(self, stack: str | None, nodes: int | None) -> None:
        info = (self.started(CLUSTER) or Started()).info
        if stack not in (None, info["stack"]):
            raise UsageError(
                f"The lab already runs the {info['stack']} stack. "
                f"Run `mlconform lab down` first to change to the {stack} one."
            )
        if nodes not in (None, info["nodes"]):
            raise UsageError(
                f"The lab already runs with {info['nodes']} nodes. "
                f"Run `mlconform lab down` first to change to {nodes}."
            )

    @contextmanager
    def _running(self, order: components.StartOrder, setup: LabSetup, say: Say) -> Iterator[None]:
        parts = [self._files(name) for name in order.parts]
        self._make_folder()
        try:
            with ExitStack() as held:
                for files in parts:
                    held.enter_context(locked(files.users_lock, shared=True))
                with locked(self._launch_lock):
                    self._forget_if_stopped()
                    for files in parts:
                        if not files.is_alive():
                            lifecycle.launch(files, setup, order.parts[files.name])
                lifecycle.wait_ready(parts, say)
                for files in parts:
                    if dead := self.control(files.name, "dead_children"):
                        raise Inconclusive(
                            f"The lab's {dead[0]} has died. Run `mlconform lab down`, then try again."
                            + tail(files.logs / f"{dead[0]}.log"),
                            code="lab",
                        )
                if missing := [name for name in order.add_ons if self.started(name) is None]:
                    self._tell_cluster("add", say, names=missing)
                yield
        finally:
            lifecycle.wait_gone(parts, force=False)
            with locked(self._launch_lock):
                self._forget_if_stopped()

    def _make_folder(self) -> None:
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            (self.folder / "run").mkdir(mode=0o700, exist_ok=True)
            self._launch_lock.touch()
        except OSError as error:
            raise UsageError(
                f"The lab cannot write to {self.folder}: {error.strerror}. "
                "Set MLCONFORM_STATE to a folder of your own."
            ) from error

    def _forget_if_stopped(self) -> None:
        """What runs created went with the lab, so `sweep` has nothing to look for there."""
        if not any(files.is_alive() for files in self._ever_launched()):
            ledger.forget(self.target_file)

    def _status(self, files: PartFiles) -> PartStatus:
        if not files.is_alive():
            return PartStatus(files.name, "down", False, False, [], [], files.logs)
        state, dead = "starting", []
        if files.read_ready() is not None:
            dead = self.control(files.name, "dead_children")
            state = "broken" if dead else "up"
        switches = sorted(file.name for file in files.switches.glob("[!.]*"))
        in_use = lifecycle.has_users(files)
        return PartStatus(files.name, state, files.keep.exists(), in_use, dead, switches, files.logs)
