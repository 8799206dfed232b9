"""The files of one lab, through which its users and its keepers talk."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# The lab runs only on Linux, but must import elsewhere to say so.
with suppress(ImportError):
    import fcntl


@dataclass(frozen=True)
class PartFiles:
    """One part's files. Locks are `flock`s, so the kernel frees them however their holder ends."""

    lab: Path
    name: str

    def _run(self, suffix: str) -> Path:
        return self.lab / "run" / f"{self.name}.{suffix}"

    @property
    def alive_lock(self) -> Path:
        """Held exclusively from the part's launch until the last of it is gone."""
        return self._run("alive")

    @property
    def users_lock(self) -> Path:
        """Shared by the part's users. The keeper stops once it can have it alone."""
        return self._run("users")

    @property
    def keep(self) -> Path:
        return self._run("keep")

    @property
    def pid(self) -> Path:
        return self._run("pid")

    @property
    def ready(self) -> Path:
        return self._run("ready.json")

    @property
    def failure(self) -> Path:
        return self._run("failure")

    @property
    def progress(self) -> Path:
        return self._run("progress")

    @property
    def socket(self) -> Path:
        return self._run("sock")

    @property
    def scratch(self) -> Path:
        return self.lab / "parts" / self.name

    @property
    def switches(self) -> Path:
        return self.lab / "switches" / self.name

    @property
    def logs(self) -> Path:
        """Outlives the part, until its next start."""
        return self.lab / "logs" / self.name

    @property
    def keeper_log(self) -> Path:
        return self.logs / "keeper.log"

    def is_alive(self) -> bool:
        return self.alive_lock.exists() and not can_lock(self.alive_lock, shared=True)

    def read_ready(self) -> dict[str, Any] | None:
        try:
            ready: dict[str, Any] = json.loads(self.ready.read_text())
        except FileNotFoundError:
            return None
        return ready if self.is_alive() else None


def open_lock(path: Path) -> int:
    return os.open(path, os.O_RDWR | os.O_CREAT, 0o600)


def take_lock(descriptor: int, *, shared: bool = False, wait: bool = True) -> None:
    fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB))


def can_lock(path: Path, *, shared: bool = False) -> bool:
    try:
        with locked(path, shared=shared, wait=False):
            return True
    except BlockingIOError:
        return False


@contextmanager
def locked(path: Path, *, shared: bool = False, wait: bool = True) -> Iterator[None]:
    descriptor = open_lock(path)
    try:
        take_lock(descriptor, shared=shared, wait=wait)
        yield
    finally:
        os.close(descriptor)


def tail(log: Path, lines: int = 15) -> str:
    try:
        with log.open("rb") as file:
            file.seek(max(0, log.stat().st_size - 16384))
            last = file.read().decode(errors="replace").splitlines()[-lines:]
    except FileNotFoundError:
        return ""
    return "".join([f"\nThe end of {log}:", *(f"\n  {line[:400]}" for line in last)]) if last else ""
