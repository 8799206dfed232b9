"""The files of one lab, through which its users and its keepers talk."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

# The lab runs only on Linux, but must import elsewhere to say so.
with suppress(ImportError):
    import fcntl


class PartFiles:
    """One part's files. Locks are `flock`s, so the kernel frees them however their holder ends."""

    def __init__(self, lab: Path, name: str) -> None:
        self.lab, self.name, run = lab, name, lab / "run"
        # Held exclusively from the part's launch until the last of it is gone.
        self.alive_lock = run / f"{name}.alive"
        # Shared by the part's users. The keeper stops once it can have it alone.
        self.users_lock = run / f"{name}.users"
        self.keep = run / f"{name}.keep"
        self.pid = run / f"{name}.pid"
        self.ready = run / f"{name}.ready.json"
        self.failure = run / f"{name}.failure"
        self.progress = run / f"{name}.progress"
        self.socket = run / f"{name}.sock"
        self.scratch = lab / "parts" / name
        self.switches = lab / "switches" / name
        self.logs = lab / "logs" / name  # It outlives the part, until its next start.
        self.keeper_log = self.logs / "keeper.log"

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
