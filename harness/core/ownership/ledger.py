"""The record of everything that a run creates or changes, written before each call.

A ledger is a folder in the user's state folder. `entries.jsonl` only grows, one line a write, so
that several processes can share it and `kill -9` loses nothing. Each process of a live run holds a
lock file beside it.
"""

import json
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field, fields
from functools import cache
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from harness.core.ownership.names import random_tag
from harness.core.paths import state_dir
from harness.core.support.files import noting_unwritten

FORMAT_VERSION = 1


@dataclass(frozen=True)
class LedgerEntry:
    """Something that was, or was about to be, created or changed. It never holds a credential.

    `scope` is the server or bucket that has it, and `ref` whatever else its driver needs to remove it.
    """

    driver: str
    scope: str
    kind: str
    name: str
    ref: dict[str, Any] = field(default_factory=dict)
    holder: str = ""  # the tag of the case that made it; empty if the run did
    usd_per_hour: float = 0
    gpus: float = 0
    key: str = field(default_factory=lambda: random_tag(10))
    at: float = field(default_factory=time.time)
    undo: dict[str, Any] | None = None  # for a change to somebody else's object, which is put back and stays

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"


def _parse(line: bytes) -> dict[str, Any] | None:
    try:
        record: dict[str, Any] = json.loads(line)
    except ValueError:
        return None  # unfinished, so its create call was never made
    if record["op"] == "create":
        known = {item.name for item in fields(LedgerEntry)}
        record["entry"] = LedgerEntry(**{key: record[key] for key in known & record.keys()})
    return record


def _ledgers_dir() -> Path:
    return state_dir() / "ledgers"


class Ledger:
    def __init__(self, run_id: str, folder: Path | None = None) -> None:
        self.run_id = run_id
        self.folder = folder or _ledgers_dir() / run_id
        self._file = self.folder / "entries.jsonl"
        self._held = ExitStack()
        self.unwritten: list[str] = []
        self._gone: dict[str, float] = {}
        self._parse = cache(_parse)  # under a spending cap, every wait reads the ledger again

    def begin(self, target_file: Path | None) -> None:
        self.hold()
        self._append({"op": "run", "format_version": FORMAT_VERSION, "target": str(target_file or "")})

    def hold(self) -> None:
        """Mark the run as live for as long as this process is, or until `close`."""
        self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        self._held.enter_context(FileLock(self.folder / f"{random_tag(8)}.live", thread_local=False))

    def release(self) -> None:
        self._held.close()

    def close(self) -> None:
        """Let go. A ledger with nothing outstanding has no further use."""
        self.release()
        if not self.outstanding():
            shutil.rmtree(self.folder, ignore_errors=True)

    def is_live(self) -> bool:
        for path in self.folder.glob("*.live"):
            try:
                with FileLock(path, blocking=False):
                    pass
            except Timeout:
                return True
        return False

    def add(self, entry: LedgerEntry) -> LedgerEntry:
        """Adding an entry again under the same key updates it."""
        self._append({"op": "create", **asdict(entry)})
        return entry

    def mark_gone(self, entry: LedgerEntry) -> None:
        """On a full disk only this process knows, which costs another one a second delete."""
        self._gone.setdefault(entry.key, time.time())
        with noting_unwritten(self.unwritten, self.folder):
            self._append({"op": "gone", "key": entry.key, "at": time.time()})

    @property
    def target_file(self) -> Path | None:
        named = next((record["target"] for record in self._records() if record["op"] == "run"), "")
        return Path(named) if named else None

    def history(self) -> list[tuple[LedgerEntry, float | None]]:
        """Every entry in the order of creation, with the time at which it was confirmed gone."""
        entries: dict[str, LedgerEntry] = {}
        gone = dict(self._gone)
        for record in self._records():
            if record["op"] == "create":
                entries[record["key"]] = record["entry"]
            elif record["op"] == "gone":
                gone.setdefault(record["key"], record["at"])
        return [(entry, gone.get(key)) for key, entry in entries.items()]

    def outstanding(self, holder: str | None = None) -> list[LedgerEntry]:
        """What may still exist, newest first, which is the order in which to remove it."""
        history = reversed(self.history())
        return [entry for entry, gone in history if gone is None and holder in (None, entry.holder)]

    def _append(self, record: dict[str, Any]) -> None:
        # The leading newline fences off a line that a crash left unfinished.
        # It is buffered since a raw write to a full disk may stop short without an error.
        with self._file.open("ab") as file:
            file.write(b"\n" + json.dumps(record).encode())
            file.flush()
            if record["op"] == "create":
                os.fsync(file.fileno())

    def _records(self) -> Iterator[dict[str, Any]]:
        try:
            lines = self._file.read_bytes().splitlines()
        except FileNotFoundError:
            return
        yield from filter(None, map(self._parse, lines))


def all_ledgers() -> list[Ledger]:
    return [Ledger(file.parent.name) for file in sorted(_ledgers_dir().glob("*/entries.jsonl"))]


def forget(target_file: Path) -> None:
    """Drop the ledgers of dead runs on a target that has itself ceased to exist."""
    for ledger in all_ledgers():
        if ledger.target_file == target_file.absolute() and not ledger.is_live():
            shutil.rmtree(ledger.folder, ignore_errors=True)
