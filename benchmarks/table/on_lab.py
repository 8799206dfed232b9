"""The commands that keep and break the lab. Its own programs are no children of theirs, and are not counted."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.table.timing import Timed, once, rounds
from harness.lab import Lab
from harness.lab.faults.registry import all_faults


def rows(folder: Path, times: int, seed: int) -> Iterator[Timed]:
    lab = Lab()
    with lab.use(["cluster"]):  # and fills the cache
        faults = [f"--fault={fault.name}" for fault in all_faults() if fault.case == "C25"][:times]
        yield Timed("selfcheck C25", f"{times} fault", [once("selfcheck", "C25", *faults)])
    try:
        yield Timed(
            "lab up", f"{times} node", [once("lab", "up", "--only", "cluster", "--nodes", str(times))]
        )
        for command in ("status", "env"):
            yield Timed(f"lab {command}", "That lab", rounds("lab", command))
        for words in (("stop-node", "node-1"), ("start-node", "node-1"), ("down",)):
            yield Timed(f"lab {words[0]}", "That lab", [once("lab", *words)])
    finally:
        lab.down()
