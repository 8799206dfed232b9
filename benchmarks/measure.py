"""Runs a command, and takes its time and what it used."""

import json
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import psutil

from harness.lab.cluster.api import Object
from harness.lab.faults.tools import until

# What was measured, its value, and the most that it may be.
Figures = Iterator[tuple[str, float, float | None]]
ROUNDS = 5
OURS = (sys.executable, "-m", "harness")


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
    timed = [sys.executable, "-I", "-S", Path(__file__).with_name("stopwatch.py"), *command]
    printed = subprocess.run(timed, env=variables, stdout=subprocess.PIPE, check=True).stdout
    return Measured(*json.loads(printed))


def mlconform(*arguments: str) -> Measured:
    if arguments[0] != "run":
        return measure([*OURS, *arguments])
    with tempfile.TemporaryDirectory() as folder:
        ran = measure([*OURS, *arguments, "--out", folder])
        return replace(ran, report=json.loads(Path(folder, "report.json").read_text()))


def passing(*arguments: str) -> Measured:
    ran = mlconform(*arguments)
    if ran.code:
        troubles = ran.troubles if ran.report else []
        raise RuntimeError("\n".join([f"mlconform {' '.join(arguments)} exited {ran.code}", *troubles]))
    return ran


def send_each(send: Callable[[Object], object], objects: Iterable[Object]) -> None:
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(send, objects))


def settle() -> None:
    until("the machine to be idle", lambda: psutil.cpu_percent(1) < 35, seconds=600)
    # The kubelet reports pods once a second, and no run should always meet it at the same point.
    time.sleep(random.random())


def spread(times: Sequence[float]) -> str:
    return f"({min(times):.1f} to {max(times):.1f})"
