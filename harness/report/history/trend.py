"""A folder of runs: each case's verdicts and times, run by run, and which cases are flaky."""

import os
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from harness.core.errors import UsageError
from harness.core.results import CaseResult, Verdict
from harness.report.history.compare import BROKEN, by_id, worst
from harness.report.model import Report
from harness.report.store import REPORT_FILE, load_report
from harness.report.text import case_order

WINDOW = 30


@dataclass(frozen=True)
class CaseTrend:
    id: str
    verdicts: list[Verdict | None]
    seconds: list[float | None]
    flaky: str | None


@dataclass(frozen=True)
class History:
    runs: list[Report]
    warnings: list[str]


def load_history(folder: Path) -> History:
    """The newest run and those like it, oldest first. A link such as `latest` does not count twice."""
    if not folder.is_dir() or (folder / REPORT_FILE).exists():
        problem = "is one run" if folder.exists() else "does not exist"
        raise UsageError(f"{folder}: {problem}. Give two runs, or one folder that holds runs.")
    files = {os.path.realpath(file): file for file in sorted(folder.glob(f"*/{REPORT_FILE}"))}
    loaded = sorted(map(load_report, files.values()), key=lambda run: run.started)
    merged = {run_id for run in loaded for run_id in run.merged_from}
    runs = list({run.run_id: run for run in loaded if run.merged_from or run.run_id not in merged}.values())

    def subject(run: Report) -> tuple[str, bool, str | None]:
        return run.target.name, run.target.lab, run.shard

    alike = [run for run in runs if subject(run) == subject(runs[-1])]
    if len(alike) < 2:
        wanted = f"two runs of one target, each a folder with a {REPORT_FILE}"
        raise UsageError(f"{folder}: needs {wanted}, and has {len(alike)}.")
    others = len(runs) - len(alike)
    return History(
        alike[-WINDOW:], [f"Runs of another target or shard were left out: {others}."] * bool(others)
    )


def _flakiness(runs: list[list[CaseResult]]) -> str | None:
    """One change is a regression or a fix. Flaky is back and forth, or both within one run."""
    passes = [
        [
            case.verdict is Verdict.PASS
            for case in repeats
            if case.verdict in (Verdict.PASS, Verdict.KNOWN, *BROKEN)
        ]
        for repeats in runs
    ]
    flat = [passed for repeats in passes for passed in repeats]
    changes = sum(before != after for before, after in pairwise(flat))
    if changes >= 2 or any(len(set(repeats)) == 2 for repeats in passes):
        return f"passed {sum(flat)} of {len(flat)} times"
    return None


def trend_of(runs: list[Report]) -> list[CaseTrend]:
    results = [by_id(run) for run in runs]
    trends = []
    for case_id in sorted({case_id for run in results for case_id in run}, key=case_order):
        repeats = [run.get(case_id, []) for run in results]
        shown = [worst(cases) if cases else None for cases in repeats]
        verdicts = [case.verdict if case else None for case in shown]
        seconds = [case.seconds if case and case.verdict is Verdict.PASS else None for case in shown]
        trends.append(CaseTrend(case_id, verdicts, seconds, _flakiness(repeats)))
    return trends
