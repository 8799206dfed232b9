"""Runs the real command line, and takes its time and what it used."""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Measured:
    code: int
    seconds: float
    cpu_seconds: float
    peak_mib: float
    report: dict[str, Any]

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


def mlconform(*arguments: str) -> Measured:
    with tempfile.TemporaryDirectory() as folder:
        out = ["--out", folder] if arguments[0] == "run" else []
        began = time.monotonic()
        process = subprocess.Popen(
            [sys.executable, "-m", "harness", *arguments, *out], stdout=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.monotonic() - began, os.waitstatus_to_exitcode(status)
        report = json.loads(Path(folder, "report.json").read_text()) if out else {}
    return Measured(
        process.returncode, seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, report
    )
