"""Carries each case's current step and wait from whichever process runs it to the one that shows it."""

import json
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from harness.core.ownership.ledger import LedgerEntry
from harness.core.run import CaseRun, Run
from harness.core.secrets import redact
from harness.core.support.files import noting_unwritten


def progress_file(run: Run) -> Path:
    return run.ledger.folder / "progress.jsonl"


def kinds_in_words(entries: Sequence[LedgerEntry]) -> str:
    """`TrainJob, ClusterQueue (2)`, or the name of a single entry."""
    if len(entries) == 1:
        return str(entries[0])
    counts = Counter(entry.kind for entry in entries)
    return ", ".join(kind if count == 1 else f"{kind} ({count})" for kind, count in counts.items())


def tell(case: CaseRun, key: str, kind: str, text: str | None) -> None:
    entry = {"key": key, "id": case.id, "pid": os.getpid(), "kind": kind, "text": redact(text or "")}
    with noting_unwritten(case.unwritten, case.run.ledger.folder), progress_file(case.run).open("ab") as file:
        file.write(json.dumps(entry).encode() + b"\n")


def broadcast(case: CaseRun, key: str) -> None:
    case.timeline.on_step = lambda name: tell(case, key, "step", name)
    case.timeline.on_wait = lambda what: tell(case, key, "wait", what)
    case.timeline.on_notice = lambda text: tell(case, key, "notice", text)
    tell(case, key, "start", None)


class ProgressReader:
    def __init__(self, file: Path) -> None:
        self._file = file
        self._offset = 0

    def news(self) -> Iterator[dict[str, Any]]:
        try:
            with self._file.open("rb") as file:
                file.seek(self._offset)
                whole_lines, newline, _ = file.read().rpartition(b"\n")
        except FileNotFoundError:
            return
        self._offset += len(whole_lines + newline)
        for line in whole_lines.splitlines():
            with suppress(ValueError):  # a full disk tore it
                yield json.loads(line)
