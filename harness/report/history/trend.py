"""One target's runs: each case's verdicts, times and figures, run by run, and which cases are flaky."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from pydantic import Field

from harness.core.results import Bounds, CaseResult, Metric, ReportPart, Verdict
from harness.report.history.folder import StoredRun
from harness.report.model import FORMAT_VERSION, Report
from harness.report.outcome import BEST_FIRST
from harness.report.store import MAX_REPORT_BYTES, MAX_SECONDS
from harness.report.text import case_order


class _CaseDigest(ReportPart):
    id: str
    title: str
    verdict: Verdict
    seconds: float = Field(0, gt=-MAX_SECONDS, lt=MAX_SECONDS)
    flaky: bool = False
    metrics: dict[str, Metric] = Field(default_factory=dict)
    limits: dict[str, Bounds] = Field(default_factory=dict)


class _TargetDigest(ReportPart):
    versions: dict[str, str] = {}
    stand_ins: dict[str, str] = {}


class RunDigest(ReportPart):
    """What a trend needs of a report. Steps and events, which are most of it, are passed over."""

    format_version: int = Field(le=FORMAT_VERSION)
    harness_version: str
    exit_code: int = 3
    target: _TargetDigest
    cases: list[_CaseDigest]


def digest_of(run: StoredRun) -> RunDigest | Report:
    try:
        file = Path(run.file)
        if not run.bases and file.stat().st_size <= MAX_REPORT_BYTES:
            return RunDigest.model_validate_json(file.read_bytes())
    except (OSError, ValueError):
        pass  # the full reader knows more encodings, and explains a broken file
    return run.load()


@dataclass(frozen=True)
class CaseTrend:
    id: str
    verdicts: list[Verdict | None]
    seconds: list[float | None]
    flaky: str | None
    title: str = ""
    retried: list[bool] = field(default_factory=list)
    metrics: dict[str, list[float | None]] = field(default_factory=dict)
    # Each metric's newest limit.
    limits: dict[str, dict[str, float]] = field(default_factory=dict)


_Repeats = list[CaseResult | _CaseDigest]


def _flakiness(runs: list[_Repeats]) -> str | None:
    """One change is a regression or a fix. Flaky is back and forth, or both within one run."""
    passes = [
        [case.verdict is Verdict.PASS for case in run if case.verdict is not Verdict.SKIP] for run in runs
    ]
    flat = [passed for repeats in passes for passed in repeats]
    changes = sum(before != after for before, after in pairwise(flat))
    retried = sum(case.flaky for run in runs for case in run)
    if retried or changes >= 2 or any(len(set(repeats)) == 2 for repeats in passes):
        return f"passed {sum(flat)} of {len(flat)} times" + f", {retried} of them only on a retry" * bool(
            retried
        )
    return None


def _trend(case_id: str, runs: list[_Repeats]) -> CaseTrend:
    shown = [max(run, key=lambda case: BEST_FIRST.index(case.verdict)) if run else None for run in runs]
    metrics: dict[str, list[float | None]] = {}
    for number, case in enumerate(shown):
        for name, value in case.metrics.items() if case else ():
            if not isinstance(value, str) and abs(value) < 1e300:
                if name not in metrics:
                    metrics[name] = [None] * len(runs)
                metrics[name][number] = value
    newest = next(case for case in reversed(shown) if case)
    return CaseTrend(
        case_id,
        [case.verdict if case else None for case in shown],
        [case.seconds if case and case.verdict is Verdict.PASS else None for case in shown],
        _flakiness(runs),
        newest.title,
        [any(case.flaky for case in run) for run in runs],
        metrics,
        {name: bounds.model_dump(exclude_none=True) for name, bounds in newest.limits.items()},
    )


def trend_of(runs: Sequence[RunDigest | Report]) -> list[CaseTrend]:
    by_case: dict[str, list[_Repeats]] = {}
    for number, run in enumerate(runs):
        for case in run.cases:
            if case.id not in by_case:
                by_case[case.id] = [[] for _ in runs]
            by_case[case.id][number].append(case)
    return [_trend(case_id, by_case[case_id]) for case_id in sorted(by_case, key=case_order)]
