"""GitHub's annotations: the only workflow commands that the harness issues."""

import os
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from harness.core.secrets import redact
from harness.core.support.output import defused, issue
from harness.report import wording
from harness.report.left_out import left_out
from harness.report.model import Report
from harness.report.text import printable


@dataclass(frozen=True)
class Annotation:
    level: Literal["error", "warning", "notice"]
    title: str
    message: str
    file: str | None = None
    line: int | None = None

    @property
    def command(self) -> str:
        given = {"file": self.file, "line": self.line, "title": self.title}
        fields = ",".join(f"{key}={_escaped(str(value), ':,')}" for key, value in given.items() if value)
        return f"::{self.level} {fields}::{_escaped(self.message)}"


def _escaped(text: str, more: str = "") -> str:
    plain = defused(printable(redact(text)))
    return "".join(f"%{ord(letter):02X}" if letter in f"%\n{more}" else letter for letter in plain)


def of_left_out(report: Report) -> Iterator[Annotation]:
    """GitHub shows ten of each level for a step, so those that do not block share one for each state."""
    shared: dict[str, list[str]] = {}
    for entry in left_out(report):
        if entry.blocking:
            yield Annotation("error", entry.state.capitalize(), wording.in_a_line(entry))
        else:
            shared.setdefault(entry.state, []).append(wording.in_a_line(entry))
    for state, lines in shared.items():
        yield Annotation("notice", f"{state.capitalize()}: {len(lines)}", "\n".join(lines))


def annotate(annotations: Iterable[Annotation], *, err: bool = False) -> None:
    """Prints them, under GitHub Actions. `err` is for a command whose standard output is JSON."""
    if os.environ.get("GITHUB_ACTIONS") == "true":
        for annotation in annotations:
            issue(annotation.command, sys.stderr if err else sys.stdout)
