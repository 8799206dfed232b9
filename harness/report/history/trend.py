"""One target's runs: each case's verdicts, times and figures, run by run, and which cases are flaky."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from harness.core.results import CaseResult, Verdict
from harness.report.model import Report
from harness.report.outcome import by_id, worst
from harness.report.text import case_order, shared_id


@dataclass(frozen=True)
class CaseTrend:
    id: str
    verdicts: list[Verdict | None]
    seconds: list[float | None]
    flaky: str | None
    title: str
    retried: list[bool]
    metrics: dict[str, list[float | None]]
    limits: dict[str, dict[str, float]]  # each metric's newest
    row: str  # the id under which it is summed up with other variants


def _flakiness(runs: list[list[CaseResult]]) -> str | None:
    """One change is a regression or a fix. Flaky is back and forth, or both within one run."""
    passes = [
        [case.verdict is Verdict.PASS for case in run if case.verdict is not Verdict.SKIP] for run in runs
    ]
    flat = [passed for repeats in passes for passed in repeats]
    changes = sum(before != after for before, after in pairwise(flat))
    retried = sum(case.flaky for run in runs for case in run)
    if retried or changes >= 2 or any(len(set(repeats)) == 2 for repeats in passes):
        on_retry = f", {retried} of them only on a retry" if retried else ""
        return f"passed {sum(flat)} of {len(flat)} times{on_retry}"
    return None


def _trend(case_id: str, runs: list[list[CaseResult]]) -> CaseTrend:
    shown = [worst(run) if run else None for run in runs]
    metrics: dict[str, list[float | None]] = {}
    for number, case in enumerate(shown):
        for name, value in case.metrics.items() if case else ():
            if not isinstance(value, str) and abs(value) < 1e300:
                metrics.setdefault(name, [None] * len(runs))[number] = value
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
        shared_id(newest),
    )


def trend_of(reports: Sequence[Report]) -> list[CaseTrend]:
    runs = list(map(by_id, reports))
    ids = sorted({case_id for run in runs for case_id in run}, key=case_order)
    return [_trend(case_id, [run.get(case_id, []) for run in runs]) for case_id in ids]
