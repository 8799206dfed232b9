"""What a run shows while it goes: a live view on a terminal, plain lines anywhere else."""

import os
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import TextIO

from rich.console import Console as Terminal
from rich.live import Live
from rich.text import Text

from harness.core.results import CaseResult
from harness.core.secrets import redact
from harness.plugin.display.progress import ProgressReader
from harness.report.text import printable, wrapped
from harness.report.views.terminal import case_lines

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
    removing: str = ""
    shown: CaseResult | None = None
    since: float = field(default_factory=time.monotonic)


class Console:
    """With no stream it prints nothing, but still knows what runs where."""

    def __init__(self, stream: TextIO | None) -> None:
        self.running: dict[str, _Running] = {}
        self._stream = stream
        self._live: Live | None = None
        self._reader: ProgressReader | None = None
        self._lock = threading.RLock()
        self._closed = threading.Event()

    def say(self, line: str, style: str = "") -> None:
        with self._lock:
            if self._live:
                self._live.console.out(_shown(line), style=style, highlight=False)
            elif self._stream:
                try:
                    print(_shown(line), file=self._stream, flush=True)
                except OSError:
                    # A closed pipe or a full disk must neither stop the teardown nor change the exit code.
                    os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())

    def say_wrapped(self, text: str, start: str = "", style: str = "") -> None:
        with self._lock:
            for line in wrapped(redact(text), start):
                self.say(line, style)

    def follow(self, progress: Path) -> None:
        self._reader = ProgressReader(progress)
        if self._stream and self._stream.isatty():
            self._live = Live(
                console=Terminal(file=self._stream), auto_refresh=False, transient=True, redirect_stdout=False
            )
            self._live.start()
        threading.Thread(target=self._keep_up, daemon=True).start()

    def show(self, key: str, result: CaseResult, out: Path, *, final: bool, brief: bool) -> None:
        """A result comes once before its teardown and once after. The second time adds only what is new."""
        with self._lock:
            self.catch_up()
            case = self.running.pop(key, None) if final else self.running.get(key)
            head, *details = case_lines(result, out, brief=brief)
            if case and case.shown and case.shown.verdict is result.verdict:
                for warning in result.warnings[len(case.shown.warnings) :]:
                    self.say_wrapped(warning, f"      {result.id}: warning: ")
            else:
                self.say(head, "yellow" if result.flaky else _COLOURS[result.verdict])
                for line in details:
                    self.say(line)
            if case:
                case.shown = result
                self._show_removal(case)

    def _show_removal(self, case: _Running) -> None:
        """Not before the verdict, which a worker sends by a slower way."""
        if case.shown and case.removing:
            self._show_step(case, f"Removing {case.removing}")
            case.removing = ""

    def _show_step(self, case: _Running, step: str) -> None:
        case.step, case.wait = step, ""
        if not self._live:
            self.say_wrapped(step, f"      {case.id}: ")

    def catch_up(self) -> None:
        with self._lock:
            for entry in self._reader.news() if self._reader else []:
                case = self.running.setdefault(entry["key"], _Running(entry["id"], entry["pid"]))
                if entry["kind"] == "wait":
                    case.wait = entry["text"]
                elif entry["kind"] == "notice":
                    self.say_wrapped(entry["text"], f"      {case.id}: still waiting: ", "yellow")
                elif entry["kind"] == "removing":
                    case.removing = entry["text"]
                    self._show_removal(case)
                elif entry["kind"] == "step":
                    self._show_step(case, entry["text"])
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

    def _picture(self) -> Text:
        picture = Text(no_wrap=True, overflow="ellipsis")
        for case in self.running.values():
            picture.append(f"{time.monotonic() - case.since:4.0f}s ", "dim").append(f"{case.id}  ", "bold")
            picture.append(_shown(case.step) + "\n")
            picture.append(f"      waiting for {_shown(case.wait)}\n" if case.wait else "\n", "dim")
        return picture
