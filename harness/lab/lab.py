"""The handle through which runs, commands and tests use a lab."""

import difflib
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.core.errors import Inconclusive, UsageError
from harness.core.files import write_privately
from harness.core.paths import state_dir
from harness.lab.supervisor import control, lifecycle
from harness.lab.supervisor.layout import PartFiles, locked, tail
from harness.lab.supervisor.part import PARTS, STACKS, Say, Started, load, read_started
from harness.lab.supervisor.target import KUBECONFIG, TARGET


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
    def __init__(self, folder: Path | str | None = None) -> None:
        self.folder = Path(folder or state_dir() / "lab").absolute()
        self.target_file = self.folder / TARGET
        self.kubeconfig = self.folder / KUBECONFIG

    @contextmanager
    def use(self, parts: Iterable[str], *, extras: Iterable[str] = (), say: Say = _quiet) -> Iterator[Path]:
        """Gives the target file with these parts up. Afterwards, stops those neither kept nor in use."""
        with self._running(_plan(parts), STACKS[0], extras, say):
            yield self.target_file

    def up(
        self,
        parts: Iterable[str] | None = None,
        stack: str = STACKS[0],
        extras: Iterable[str] = (),
        say: Say = _quiet,
    ) -> Path:
        """Starts the parts (default: all) and keeps them until `down`."""
        _choose("stack", stack, STACKS)
        plan = _plan(PARTS if parts is None else parts)
        with self._running(plan, stack, extras, say):
            cluster = self.started("cluster")
            if cluster and "cluster" in plan and cluster.info["stack"] != stack:
                raise UsageError(
                    f"The lab already runs the {cluster.info['stack']} stack. "
                    f"Run `mlconform lab down` first to change to the {stack} one."
                )
            for name in plan:
                self._files(name).keep.touch()
        return self.target_file

    def down(self) -> None:
        """Stops every part, in use or not, and returns when they are gone."""
        parts = [self._files(name) for name in PARTS if self._files(name).alive_lock.exists()]
        lifecycle.wait_gone(parts, force=True)
        if parts:
            with locked(self._launch_lock):
                lifecycle.clear_remains(parts)
                self._forget_if_stopped()

    def status(self) -> list[PartStatus]:
        return [self._status(self._files(name)) for name in PARTS]

    def started(self, part: str) -> Started | None:
        return read_started(self._files(part))

    def control(self, part: str, command: str, /, **args: Any) -> Any:
        """Runs one of a part's commands and returns once it has taken effect."""
        return control.call(self._files(part).socket, command, args)

    @contextmanager
    def switch(self, part: str, name: str, value: str = "") -> Iterator[None]:
        """While inside, the part finds `value` in its switch `name`."""
        if self.started(part) is None:
            raise Inconclusive(f"The lab's {part} is not up, so {name!r} cannot be switched.", code="lab")
        file = self._files(part).switches / name
        write_privately(file, value)
        try:
            yield
        finally:
            file.unlink(missing_ok=True)

    @property
    def _launch_lock(self) -> Path:
        return self.folder / "run" / "launch.lock"

    def _files(self, part: str) -> PartFiles:
        return PartFiles(self.folder, part)

    @contextmanager
    def _running(
        self, plan: dict[str, list[str]], stack: str, extras: Iterable[str], say: Say
    ) -> Iterator[None]:
        parts = [self._files(name) for name in plan]
        offered = {extra: name for name in plan for extra in getattr(load(name), "EXTRAS", ())}
        wanted = [_choose("extra", extra, list(offered)) for extra in extras]
        self._make_folder()
        try:
            with ExitStack() as held:
                for files in parts:
                    held.enter_context(locked(files.users_lock, shared=True))
                with locked(self._launch_lock):
                    self._forget_if_stopped()
                    for files in parts:
                        if not files.is_alive():
                            lifecycle.launch(files, stack, plan[files.name])
                lifecycle.wait_ready(parts, say)
                for files in parts:
                    if dead := self.control(files.name, "dead_children"):
                        raise Inconclusive(
                            f"The lab's {dead[0]} has died. Run `mlconform lab down`, then try again."
                            + tail(files.logs / f"{dead[0]}.log"),
                            code="lab",
                        )
                for extra in wanted:
                    files = self._files(offered[extra])
                    control.call(files.socket, "extra", {"name": extra}, lifecycle.Progress(files, say).relay)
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
        if not any(self._files(name).is_alive() for name in PARTS):
            from harness.core import ledger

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


def _plan(parts: Iterable[str]) -> dict[str, list[str]]:
    """Each part to run with those that it waits for, which come before it."""
    if sys.platform != "linux":
        raise UsageError(
            "The lab runs only on Linux. Run mlconform in a Linux virtual machine, "
            "or name a platform of your own with --target FILE."
        )
    plan: dict[str, list[str]] = {}

    def add(name: str) -> None:
        module = load(_choose("part", name, PARTS))
        wants = getattr(module, "WANTS", ())
        after = [*module.NEEDS, *(w for w in wants if getattr(load(w), "fully_works", lambda: True)())]
        for other in after:
            add(other)
        plan[name] = after

    for name in parts:
        add(name)
    return plan


def _choose(kind: str, name: str, choices: Sequence[str]) -> str:
    if name in choices:
        return name
    nearest = "".join(f" Did you mean {near!r}?" for near in difflib.get_close_matches(name, choices, n=1))
    offer = f"Choose from: {', '.join(choices)}." if choices else "The chosen parts have none."
    raise UsageError(f"The lab has no {kind} {name!r}.{nearest} {offer}")
