"""Shows that cases can fail: a clean run of each, one under each of its faults, and one under their deadlines."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import yaml

from harness.core.cases.catalog import CaseSpec
from harness.core.cases.kinds import FAMILIES
from harness.core.errors import UsageError
from harness.core.support.documents import nearest
from harness.core.support.nested import merged
from harness.core.target.fields import parse_duration
from harness.kube.labels import RUN_LABEL
from harness.lab.cluster.api import LabApi
from harness.lab.cluster.namespaces import removed_promptly
from harness.lab.faults.coverage import coverage_of
from harness.lab.faults.registry import Fault, all_faults
from harness.lab.lab import Lab
from harness.lab.sites import nodes_of
from harness.lab.supervisor.part import DEFAULT_NODES

Outcome = Literal["passed", "caught", "missed", "unproven", "broken", "exempt", "uncovered"]
SHORT_DEADLINES = "(short deadlines, no fault)"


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
    with tempfile.TemporaryDirectory(prefix="mlconform-selfcheck-") as scratch:
        for spec in cases:
            wanted = (one for one in all_faults() if one.breaks(spec) and (not only or one.name in only))
            mine = [fault.on(spec.chosen_kind) for fault in wanted]
            if mine or not only:
                site = next((fault.site for fault in mine if fault.site), None)
                with lab.site(site) if site else nullcontext():
                    yield from _trials(lab, spec, mine, (out or Path(scratch)) / spec.variant_id)
            if not only:
                yield from _steps_without_a_fault(spec)


def _trials(lab: Lab, spec: CaseSpec, faults: Sequence[Fault], folder: Path) -> Iterator[Trial]:
    case = spec.names[-1] if spec.chosen_kind else spec.id
    clean, sound_steps = _clean(lab, case, {}, folder / "clean")
    yield clean
    shortened: dict[str, Any] = {}
    for fault in faults:
        # A case that fails upstream can still prove the steps that come before that failure.
        if clean.outcome == "broken" or (clean.outcome != "passed" and fault.step not in sound_steps):
            yield Trial(case, fault.name, "unproven", 0, "The step does not pass here without it.")
            continue
        if fault.nodes and fault.nodes != _nodes_of(lab):
            yield Trial(case, fault.name, "unproven", 0, f"It takes `lab up --nodes {fault.nodes}`.")
            continue
        trial, timeouts = _under(lab, fault, folder / fault.name)
        shortened = _shortest(shortened, timeouts)
        yield trial
    if shortened:
        # A deadline that is too short for a sound platform would "catch" any fault.
        with _without_idle_waits(lab):
            control, still_sound = _clean(lab, case, {"timeouts": shortened}, folder / "short-deadlines")
        outcome = control.outcome if still_sound >= sound_steps else "broken"
        yield replace(control, fault=SHORT_DEADLINES, outcome=outcome)


def _without_idle_waits(lab: Lab) -> AbstractContextManager[None]:
    """For all but a case's first run, which shows that Kubernetes itself removes its namespace."""
    cluster = lab.started("cluster")
    return removed_promptly(LabApi.of(cluster), RUN_LABEL) if cluster else nullcontext()


def _nodes_of(lab: Lab) -> int | None:
    cluster = lab.started("cluster")
    return cluster.info["nodes"] if cluster else None


def by_nodes(lab: Lab, cases: Sequence[CaseSpec], only: Collection[str]) -> dict[int | None, list[CaseSpec]]:
    """The cases, by how many nodes to start for their faults. A cluster that is already up stays as it is."""
    faults = [fault for fault in all_faults() if any(map(fault.breaks, cases))]
    for name in set(only) - {fault.name for fault in faults}:
        raise UsageError(f"These cases have no fault {name!r}. {nearest(name, (f.name for f in faults))}")
    groups: dict[int | None, list[CaseSpec]] = {}
    is_up = _nodes_of(lab) is not None
    for spec in cases:
        mine = [fault for fault in faults if fault.breaks(spec)]
        if not only or any(fault.name in only for fault in mine):
            most = max((nodes_of(fault.site) or fault.nodes for fault in mine), default=0)
            groups.setdefault(most if most > DEFAULT_NODES and not is_up else None, []).append(spec)
    return groups


def _shortest(one: Any, other: Any) -> Any:
    if isinstance(one, dict):
        return one | {
            key: _shortest(one[key], value) if key in one else value for key, value in other.items()
        }
    return min(one, other, key=parse_duration)


def _steps_without_a_fault(spec: CaseSpec) -> Iterator[Trial]:
    for step in coverage_of(spec):
        if step.is_gap:
            yield Trial(spec.variant_id, None, "uncovered", 0, f"No fault breaks '{step.step}'.")
        elif step.exemption and not step.faults:
            yield Trial(
                spec.variant_id,
                None,
                "exempt",
                0,
                f"'{step.step}' ({step.exemption.why}): {step.exemption.reason}",
            )


def _run(lab: Lab, case: str, changes: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    target = write_variant(lab, changes, folder)
    command = [sys.executable, "-m", "harness", "run", case, "--target", str(target), "--out", str(folder)]
    earlier = _report_in(folder)  # the run moves it aside
    ended = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    if (report := _report_in(folder)) == earlier:
        raise UsageError(f"{case} could not be run: {ended.stderr.strip()}")
    return report


def _report_in(folder: Path) -> dict[str, Any]:
    file = folder / "report.json"
    return json.loads(file.read_text()) if file.exists() else {}


def _told(result: Mapping[str, Any]) -> str:
    where = f" at '{result['failed_step']}'" if result["failed_step"] else ""
    first_line = result["reason"].partition("\n")[0]
    return f"{result['id']} {result['verdict']}{where}: {first_line}".rstrip(": ")


def _leftover(report: Mapping[str, Any]) -> str | None:
    return next(
        (f"It left {item['kind']} {item['name']}: {item['reason']}" for item in report["leftovers"]), None
    )


def _clean(lab: Lab, case: str, changes: Mapping[str, Any], folder: Path) -> tuple[Trial, set[str]]:
    """A run with no fault, and the steps that held in it."""
    began = time.monotonic()
    report = _run(lab, case, changes, folder)
    verdicts = {result["verdict"] for result in report["cases"]}
    outcome: Outcome = "passed" if "pass" in verdicts else "unproven"
    if verdicts & {"fail", "error"} or report["leftovers"]:
        outcome = "broken"
    detail = _leftover(report) or "; ".join(_told(r) for r in report["cases"] if r["verdict"] != "pass")
    held = {step["name"] for result in report["cases"] for step in result["steps"] if step["ok"]}
    return Trial(case, None, outcome, round(time.monotonic() - began, 1), detail), held


def try_fault(lab: Lab, fault: Fault, folder: Path) -> Trial:
    """Inject, run, require a failure at the expected step, undo."""
    return _under(lab, fault, folder)[0]


def _ended_as_it_must(result: Mapping[str, Any], fault: Fault) -> bool:
    if fault.verdict == "skip":
        kind = FAMILIES[result["for_each_kind"]].load(result["kind"]).kind
        names = [kind.integration] if kind.integration else [name.lower() for name in kind.labels_reach]
        return result["verdict"] == "skip" and any(name in result["reason"] for name in names)
    return (result["verdict"], result["failed_step"]) == (fault.verdict, fault.step)


def _passed_without(step: str, result: Mapping[str, Any]) -> bool:
    """Whether the case left the step out. One that ended before the step has missed its fault."""
    ran = [one["name"] for one in result["steps"]]
    return result["verdict"] == "pass" and bool(result["not_checked"]) and step not in ran


def _under(lab: Lab, fault: Fault, folder: Path) -> tuple[Trial, dict[str, Any]]:
    """The trial, and the deadlines that the fault shortened."""
    began = time.monotonic()
    with fault.inject(lab) as changes, _without_idle_waits(lab):
        report = _run(lab, fault.id, changes or {}, folder)
    wanted = {f"{fault.case}[{variant}]" for variant in fault.variants}
    counted = [r for r in report["cases"] if r["verdict"] != "skip" or fault.verdict == "skip"]
    judged = [r for r in report["cases"] if r["id"] in wanted] if wanted else counted
    wrong = [r for r in judged if not _ended_as_it_must(r, fault)]
    wrong += [r for r in report["cases"] if fault.nodes and r not in judged and r["verdict"] != "pass"]
    outcome: Outcome = "missed" if wrong or not judged else "caught"
    detail = _told((wrong or judged or report["cases"])[0])
    if wrong and all(_passed_without(fault.step, r) for r in wrong):
        outcome, detail = "unproven", f"This lab cannot check it: {wrong[0]['not_checked'][0]['reason']}"
    elif outcome == "missed":
        detail += (
            f" (expected a failure at '{fault.step}')" if fault.step else " (expected a skip that names it)"
        )
    elif report["leftovers"] and not fault.leaves_leftovers:
        outcome, detail = "broken", _leftover(report) or ""
    trial = Trial(fault.id, fault.name, outcome, round(time.monotonic() - began, 1), detail)
    return trial, (changes or {}).get("timeouts", {})
