"""Shows that cases can fail: a clean run of each, then one run under each of its faults."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import yaml

from harness.core.catalog import CaseSpec
from harness.core.documents import nearest
from harness.core.errors import UsageError
from harness.core.nested import merged
from harness.lab.faults.registry import Fault, all_faults
from harness.lab.lab import Lab

Outcome = Literal["passed", "caught", "missed", "unproven", "broken"]


@dataclass(frozen=True)
class Trial:
    case: str
    fault: str | None
    outcome: Outcome
    seconds: float
    detail: str


def write_variant(lab: Lab, changes: Mapping[str, Any], folder: Path) -> Path:
    """A copy of the lab's target with changes merged over it."""
    target = yaml.safe_load(lab.target_file.read_text())
    target["env_file"] = str(lab.folder / target["env_file"])
    folder.mkdir(parents=True, exist_ok=True)
    file = folder / "target.yaml"
    file.write_text(yaml.safe_dump(merged(target, dict(changes))))
    return file


def check(lab: Lab, cases: Sequence[CaseSpec], only: Collection[str], out: Path | None) -> Iterator[Trial]:
    faults = [fault for fault in all_faults() if any(fault.case == spec.id for spec in cases)]
    for name in set(only) - {fault.name for fault in faults}:
        raise UsageError(f"These cases have no fault {name!r}. {nearest(name, (f.name for f in faults))}")
    with tempfile.TemporaryDirectory(prefix="mlconform-selfcheck-") as scratch:
        folder = out or Path(scratch)
        for spec in cases:
            mine = [fault for fault in faults if fault.case == spec.id and (not only or fault.name in only)]
            if only and not mine:
                continue
            clean = _clean(lab, spec.id, folder / spec.id / "clean")
            yield clean
            for fault in mine:
                if clean.outcome == "passed":
                    yield try_fault(lab, fault, folder / spec.id / fault.name)
                else:
                    yield Trial(spec.id, fault.name, "unproven", 0, "The case does not pass here without it.")


def _run(lab: Lab, case: str, changes: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    target = write_variant(lab, changes, folder)
    command = [sys.executable, "-m", "harness", "run", case, "--target", str(target), "--out", str(folder)]
    (folder / "report.json").unlink(missing_ok=True)
    ended = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    if not (folder / "report.json").exists():
        raise UsageError(f"{case} could not be run: {ended.stderr.strip()}")
    report: dict[str, Any] = json.loads((folder / "report.json").read_text())
    return report


def _told(result: Mapping[str, Any]) -> str:
    where = f" at '{result['failed_step']}'" if result["failed_step"] else ""
    first_line = result["reason"].partition("\n")[0]
    return f"{result['id']} {result['verdict']}{where}: {first_line}".rstrip(": ")


def _leftover(report: Mapping[str, Any]) -> str | None:
    return next(
        (f"It left {item['kind']} {item['name']}: {item['reason']}" for item in report["leftovers"]), None
    )


def _clean(lab: Lab, case: str, folder: Path) -> Trial:
    began = time.monotonic()
    report = _run(lab, case, {}, folder)
    verdicts = {result["verdict"] for result in report["cases"]}
    outcome: Outcome = "passed" if "pass" in verdicts else "unproven"
    if verdicts & {"fail", "error"} or report["leftovers"]:
        outcome = "broken"
    detail = _leftover(report) or "; ".join(_told(r) for r in report["cases"] if r["verdict"] != "pass")
    return Trial(case, None, outcome, round(time.monotonic() - began, 1), detail)


def try_fault(lab: Lab, fault: Fault, folder: Path) -> Trial:
    """Inject, run, require a failure at the expected step, undo."""
    began = time.monotonic()
    with fault.inject(lab) as changes:
        report = _run(lab, fault.case, changes or {}, folder)
    wanted = {f"{fault.case}[{variant}]" for variant in fault.variants}
    judged = [r for r in report["cases"] if (r["id"] in wanted if wanted else r["verdict"] != "skip")]
    wrong = [r for r in judged if (r["verdict"], r["failed_step"]) != ("fail", fault.step)]
    outcome: Outcome = "missed" if wrong or not judged else "caught"
    detail = _told((wrong or judged or report["cases"])[0])
    if wrong and all(r["not_checked"] and fault.step not in [s["name"] for s in r["steps"]] for r in wrong):
        outcome, detail = "unproven", f"This lab cannot check it: {wrong[0]['not_checked'][0]['reason']}"
    elif outcome == "missed":
        detail += f" (expected a failure at '{fault.step}')"
    elif report["leftovers"] and not fault.leaves_things:
        outcome, detail = "broken", _leftover(report) or ""
    return Trial(fault.case, fault.name, outcome, round(time.monotonic() - began, 1), detail)
