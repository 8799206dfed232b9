"""Carries each case's current step and wait from whichever process runs it to the one that shows it."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from harness.core.run import CaseRun, Run
from harness.core.secrets import redact


def progress_file(run: Run) -> Path:
    return run.ledger.folder / "progress.jsonl"


def broadcast(case: CaseRun, key: str) -> None:
    def send(kind: str, text: str | None) -> None:
        entry = {"key": key, "id": case.id, "pid": os.getpid(), "kind": kind, "text": redact(text or "")}
        with progress_file(case.run).open("ab", buffering=0) as file:
            file.write(json.dumps(entry).encode() + b"\n")

    @contextmanager
    def announce(name: str) -> Iterator[None]:
        send("step", name)
        yield

    case.timeline.step_watchers.append(announce)
    case.timeline.on_wait = lambda what: send("wait", what)
    case.timeline.on_notice = lambda text: send("notice", text)
    send("start", None)


class Reader:
    def __init__(self, file: Path) -> None:
        self._file = file
        self._offset = 0

    def news(self) -> list[dict[str, Any]]:
        try:
            with self._file.open("rb") as file:
                file.seek(self._offset)
                whole_lines, newline, _ = file.read().rpartition(b"\n")
        except FileNotFoundError:
            return []
        self._offset += len(whole_lines + newline)
        return [json.loads(line) for line in whole_lines.splitlines()]
