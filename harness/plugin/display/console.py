"""What a run shows while it goes: a live view on a terminal, plain lines anywhere else."""

import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TextIO

from harness.core.results import CaseResult, Verdict
from harness.core.secrets import redact
from harness.plugin.display.progress import Reader
from harness.report.text import printable

_COLOURS = {"pass": "green", "fail": "red", "skip": "yellow", "error": "magenta", "known": "cyan"}


def _shown(text: str) -> str:
    """A pod's log may hold escape codes, which must not drive the user's terminal."""
    return printable(redact(text))


@dataclass
class _Running:
    id: str
    pid: int
    step: str = "Preparing"
    wait: str = ""
    since: float = field(default_factory=time.monotonic)


class Console:
    """With no stream it prints nothing, but still knows what runs where."""

    def __init__(self, stream: TextIO | None) -> None:
        self.running: dict[str, _Running] = {}
        self._stream = stream
        self._live: Any = None
        self._reader: Reader | None = None
        self._lock = threading.RLock()
        self._closed = threading.Event()

    def say(self, line: str, style: str = "") -> None:
        with self._lock:
            if self._live:
                self._live.console.out(_shown(line), style=style, highlight=False)
            elif self._stream:
                with suppress(OSError):  # a closed pipe must not stop the teardown
                    print(_shown(line), file=self._stream, flush=True)

    def follow(self, progress: Path) -> None:
        self._reader = Reader(progress)
        if self._stream and self._stream.isatty():
            from rich.console import Console as Terminal
            from rich.live import Live

            self._live = Live(
                console=Terminal(file=self._stream), auto_refresh=False, transient=True, redirect_stdout=False
            )
            self._live.start()
        threading.Thread(target=self._keep_up, daemon=True).start()

    def show(self, key: str, result: CaseResult, out: Path) -> None:
        with self._lock:
            self.catch_up()
            self.running.pop(key, None)
            head = f"{result.verdict.upper():<5} {result.id}  {result.title}  ({result.seconds:.1f} s)"
            self.say(head, _COLOURS[result.verdict])
            details = [("step", result.failed_step), ("why", result.reason)]
            details += [("expected", result.expected), ("observed", result.observed)]
            details += [("not checked", f"{item.check}: {item.reason}") for item in result.not_checked]
            details += [("warning", warning) for warning in result.warnings]
            if result.verdict is Verdict.PASS:
                details.append(
                    ("saw", ", ".join(f"{name}={_brief(v)}" for name, v in result.metrics.items()))
                )
            elif result.evidence:
                details.append(("evidence", str((out / result.evidence[0]).parent)))
            for label, text in details:
                if text and not (label in ("expected", "observed") and text in result.reason):
                    self.say(f"      {label}: " + text.replace("\n", "\n        "))

    def catch_up(self) -> None:
        with self._lock:
            for entry in self._reader.news() if self._reader else []:
                case = self.running.setdefault(entry["key"], _Running(entry["id"], entry["pid"]))
                if entry["kind"] == "wait":
                    case.wait = entry["text"]
                elif entry["kind"] == "notice":
                    self.say(f"      {case.id}: still waiting: {entry['text']}", "yellow")
                elif entry["kind"] == "step":
                    case.step, case.wait = entry["text"], ""
                    if not self._live:
                        self.say(f"      {case.id}: {case.step}")
            if self._live:
                self._live.update(self._picture(), refresh=True)

    def close(self) -> None:
        self._closed.set()
        with self._lock:
            if self._live:
                self._live.stop()
            self._live = self._reader = None

    def _keep_up(self) -> None:
        while not self._closed.wait(0.1):
            self.catch_up()

    def _picture(self) -> Any:
        from rich.text import Text

        picture = Text(no_wrap=True, overflow="ellipsis")
        for case in self.running.values():
            picture.append(f"{time.monotonic() - case.since:4.0f}s ", "dim").append(f"{case.id}  ", "bold")
            picture.append(_shown(case.step) + "\n")
            picture.append(f"      waiting for {_shown(case.wait)}\n" if case.wait else "\n", "dim")
        return picture


def _brief(value: object) -> str:
    text = f"{value:.3g}" if isinstance(value, float) else str(value)
    return text if len(text) <= 40 else text[:37] + "..."
