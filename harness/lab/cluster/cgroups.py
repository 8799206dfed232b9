"""A cgroup for each node, so that all that runc makes is below one name and can be removed."""

import os
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from harness.core.errors import Inconclusive
from harness.lab.cluster import controllers

_ROOT = Path("/sys/fs/cgroup")
_RECORD = "cgroups"
_PREFIX = "mlconform-"


@dataclass(frozen=True)
class Hierarchy:
    mount: Path
    kind: str
    options: str

    def parent(self) -> Path:
        """Under v1 the lab stays inside its starter's limits. v2 lets no cgroup hold both processes and children."""
        if self.kind == "cgroup":
            for line in Path("/proc/self/cgroup").read_text().splitlines():
                _, controllers, path = line.split(":", 2)
                own = self.mount / path.lstrip("/")
                if controllers.split(",")[0] in self.options.split(",") and own.is_dir():
                    return own
        return self.mount


def hierarchies() -> list[Hierarchy]:
    mounts = (line.split() for line in Path("/proc/self/mounts").read_text().splitlines())
    found = {
        where: Hierarchy(Path(where), kind, options)
        for _, where, kind, options, *_ in mounts
        if kind in ("cgroup", "cgroup2") and Path(where).is_relative_to(_ROOT)
    }
    return list(found.values())


class NodeCgroup:
    def __init__(self, folder: Path, node: str) -> None:
        name = f"{_PREFIX}{os.urandom(4).hex()}-{node}"
        self._top = self._members = [hierarchy.parent() / name for hierarchy in hierarchies()]
        with (folder / _RECORD).open("a") as record:
            record.writelines(f"{group}\n" for group in self._members)
        for group in self._members:
            try:
                group.mkdir()
            except OSError as error:
                raise Inconclusive(
                    f"A node needs a cgroup, and {group.parent} takes none: {error.strerror}. "
                    "A container must be privileged."
                ) from error
            for inherited in ("cpuset.cpus", "cpuset.mems"):
                if (group / inherited).exists() and (group.parent / inherited).exists():
                    (group / inherited).write_text((group.parent / inherited).read_text())

    @property
    def folders(self) -> list[Path]:
        """One in each hierarchy. What is written there limits the whole node."""
        return list(self._top)

    def join(self) -> list[str]:
        """What to put before a command so that it runs in this cgroup."""
        script = 'while [ "$1" != -- ]; do echo $$ > "$1/cgroup.procs"; shift; done; shift; exec "$@"'
        return ["/bin/sh", "-ec", script, "join", *map(str, self._members), "--"]

    def delegate(self) -> None:
        """Under v2 alone, moves the node's processes to a leaf so that pods can have controllers."""
        if controllers.is_unified(_ROOT):
            (group,) = self._members
            self._members = [controllers.delegate(group)]
        # By default a whole node gets the time of one process. Much more, and pods starve the control plane.
        for group in self._top:
            for setting, weight in (("cpu.shares", "2048"), ("cpu.weight", "200")):
                if (group / setting).exists():
                    (group / setting).write_text(weight)


def remove(folder: Path) -> None:
    """Removes the cgroups recorded in a part's folder, whose processes have been killed."""
    record = folder / _RECORD
    groups = [Path(line) for line in record.read_text().splitlines()] if record.exists() else []
    deadline = time.monotonic() + 10
    while left := [group for group in groups if group.name.startswith(_PREFIX) and group.exists()]:
        if time.monotonic() > deadline:
            print(f"These cgroups still hold processes: {', '.join(map(str, left))}")
            return
        for group in left:
            for below, _, _ in os.walk(group, topdown=False):
                with suppress(OSError):
                    Path(below).rmdir()
        time.sleep(0.01)
    if groups and controllers.is_unified(_ROOT):
        controllers.restore(_ROOT)
