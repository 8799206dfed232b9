"""Under cgroup v2, hands the controllers that pods need down from the root, and takes them back.

systemd's root hands down only those that a unit uses, and a container's root none. What a lab changes there
is noted as empty cgroups in the root, so that whichever lab ends last can undo it.
"""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from harness.core.errors import Inconclusive
from harness.lab.supervisor.layout import take_lock

_UNLIMITED = {
    "cpu": {"cpu.weight": "100", "cpu.max": "max 100000"},
    "cpuset": {"cpuset.cpus": "", "cpuset.mems": ""},
    "io": {"io.max": "", "io.weight": "default 100"},
    "memory": {"memory.max": "max", "memory.high": "max"},
    "pids": {"pids.max": "max"},
}
"""The controllers that pods use, with the settings of a cgroup that does not rely on them."""
_REQUIRED = ("cpu", "memory")
_ENABLED = "mlconform-enabled-"
_MOVED = "mlconform-moved"


def is_unified(root: Path) -> bool:
    return (root / "cgroup.controllers").exists()


def delegate(group: Path) -> Path:
    """Lets the children of a cgroup in the root have controllers. Returns the leaf that now has its processes."""
    root, leaf = group.parent, group / "system"
    offered = _words(root / "cgroup.controllers")
    if lacking := [name for name in _REQUIRED if name not in offered]:
        raise Inconclusive(
            f"Pods need the cgroup controller {lacking[0]}, and {root} offers only: {' '.join(offered) or 'none'}. "
            "Enable it in the kernel or, for a container, have the host delegate it."
        )
    wanted = [name for name in _UNLIMITED if name in offered]
    with _alone_in(root):
        if (root / "cgroup.type").exists() and _words(root / "cgroup.procs"):
            _move_processes(root, root / _MOVED)  # Only the machine's own root may hold both.
        for name in wanted:
            if name not in _words(root / "cgroup.subtree_control"):
                (root / f"{_ENABLED}{name}").mkdir(exist_ok=True)
                _switch(root, f"+{name}")
        _move_processes(group, leaf)
        # From here on the kernel refuses to take them from the root, whether systemd asks or another lab.
        _switch(group, " ".join(f"+{name}" for name in wanted))
    return leaf


def restore(root: Path) -> None:
    """Leaves what another lab or anybody else still relies on."""
    with _alone_in(root):
        for note in root.glob(f"{_ENABLED}*"):
            name = note.name.removeprefix(_ENABLED)
            with suppress(OSError, Inconclusive):
                if not _limits_somebody(root, name):
                    _switch(root, f"-{name}")
                    note.rmdir()
        if (root / _MOVED).exists() and not _words(root / "cgroup.subtree_control"):
            _move_processes(root / _MOVED, root)
            with suppress(OSError):
                (root / _MOVED).rmdir()


def _limits_somebody(root: Path, controller: str) -> bool:
    return any(
        file.read_text().strip() != unlimited
        for setting, unlimited in _UNLIMITED.get(controller, {}).items()
        for file in root.glob(f"*/{setting}")
    )


def _switch(group: Path, change: str) -> None:
    file = group / "cgroup.subtree_control"
    try:
        file.write_text(change)
    except OSError as error:
        raise Inconclusive(f"The kernel refused `{change}` in {file}: {error.strerror}.") from error


def _move_processes(source: Path, destination: Path) -> None:
    destination.mkdir(exist_ok=True)
    deadline = time.monotonic() + 10
    while pids := _words(source / "cgroup.procs"):  # They may fork meanwhile.
        if time.monotonic() > deadline:
            raise Inconclusive(f"These processes cannot be moved out of {source}: {', '.join(pids)}.")
        for pid in pids:
            with suppress(ProcessLookupError):
                if pid != "0":  # one of another PID namespace
                    (destination / "cgroup.procs").write_text(pid)


@contextmanager
def _alone_in(root: Path) -> Iterator[None]:
    descriptor = os.open(root, os.O_RDONLY)
    try:
        take_lock(descriptor)
        yield
    finally:
        os.close(descriptor)


def _words(file: Path) -> list[str]:
    return file.read_text().split()
