"""Runs a command, and takes its time and what it used."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Measured:
    code: int
    seconds: float
    cpu_seconds: float
    peak_mib: float
    report: dict[str, Any] = field(default_factory=dict)

    @property
    def verdicts(self) -> list[tuple[str, str]]:
        return [(case["id"], case["verdict"]) for case in self.report["cases"]]

    @property
    def troubles(self) -> list[str]:
        cases = [
            f"{c['id']} {c['verdict']} at {c['failed_step']}: {c['reason']}"
            for c in self.report["cases"]
            if c["verdict"] in ("fail", "error")
        ]
        return cases + [f"left behind: {item}" for item in self.report["leftovers"]]


def measure(command: Sequence[str | Path], variables: Mapping[str, str] | None = None) -> Measured:
    began = time.monotonic()
    process = subprocess.Popen(command, env=variables, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds, process.returncode = time.monotonic() - began, os.waitstatus_to_exitcode(status)
    return Measured(process.returncode, seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def mlconform(*arguments: str, out: Path | None = None) -> Measured:
    command = [sys.executable, "-m", "harness", *arguments]
    if arguments[0] != "run":
        return measure(command)
    with tempfile.TemporaryDirectory() as scratch:
        folder = out or Path(scratch)
        ran = measure([*command, "--out", folder])
        return replace(ran, report=json.loads((folder / "report.json").read_text()))
