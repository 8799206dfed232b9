"""Judges each target of a folder by its newest run, against the one before or a baseline."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path

from harness.core.errors import UsageError
from harness.core.results import MetricLabel, Verdict
from harness.report import wording
from harness.report.history.compare import Comparison, ValueChange, changed_values, compare_reports
from harness.report.history.folder import (
    RunsInFolder,
    Series,
    StoredRun,
    find_runs,
    may_be_newer,
    ran_tonight,
)
from harness.report.history.trend import CaseTrend, trend_of
from harness.report.merge import Source, load_source
from harness.report.outcome import headline, is_untested, worst_exit_code
from harness.report.store import report_file
from harness.report.text import case_order, one_line

WINDOW = 30


@dataclass(frozen=True)
class RunSummary:
    run_id: str
    started: datetime
    target: str
    lab: bool
    stand_ins: list[str]
    headline: str
    notices: list[str]
    is_whole: bool  # nothing was skipped, waived or left out
    file: Path
    exit_code: int
    versions: list[ValueChange]  # what changed since the run before


@dataclass
class TargetHistory:
    """Small, so that a whole fleet's fit in memory: it keeps no report."""

    name: str
    old: RunSummary | None
    new: RunSummary
    found: Comparison
    runs: list[RunSummary]
    trend: list[CaseTrend]
    labels: dict[str, dict[str, MetricLabel]]  # by case and metric
    reasons: dict[str, str]  # why each case did not pass in the newest run
    ran_tonight: bool = True


@dataclass
class History:
    targets: list[TargetHistory]
    warnings: list[str] = field(default_factory=list)
    lost_a_newest_run: bool = False
    stopped: bool = False  # even the newest run is too old

    @property
    def notices(self) -> list[str]:
        return list(dict.fromkeys(text for target in self.targets for text in target.new.notices))

    @property
    def is_out_of_date(self) -> bool:
        return self.lost_a_newest_run or self.stopped

    @property
    def exit_code(self) -> int:
        codes = [target.found.exit_code for target in self.targets]
        return worst_exit_code([*codes, 3 * self.is_out_of_date])


def _name(series: Series) -> str:
    name, _, shard = series
    return f"{name} (shard {shard})" if shard else name


def _summaries(runs: Sequence[Source]) -> Iterator[RunSummary]:
    """A run that could not reach a component says nothing of its version, and so marks no change."""
    known: dict[str, str] = {}
    for run in runs:
        report, target = run.report, run.report.target
        versions = target.versions | {"mlconform": report.harness_version}
        yield RunSummary(
            report.run_id,
            report.started,
            target.name,
            target.lab,
            list(target.stand_ins),
            headline(report),
            list(wording.notices(report)),
            not any(map(is_untested, report.cases)),
            run.file,
            report.exit_code,
            [change for change in changed_values(known, versions) if change.old and change.new],
        )
        known |= versions


def history_of(runs: Sequence[Source], old: Source | None = None, *, strict: bool = False) -> TargetHistory:
    """The last of `runs` is judged against `old`."""
    new, summaries = runs[-1].report, list(_summaries(runs))
    return TargetHistory(
        _name((new.target.name, new.target.lab, new.shard)),
        next(_summaries([old])) if old else None,
        summaries[-1],
        compare_reports(old.report if old else new.model_copy(update={"cases": []}), new, strict=strict),
        summaries,
        trend_of([run.report for run in runs]),
        {case.id: case.labels for case in new.cases},
        {case.id: one_line(case.reason) for case in new.cases if case.verdict is not Verdict.PASS},
    )


def _readable(stored: Sequence[StoredRun], most: int, unreadable: dict[str, str]) -> list[Source]:
    """The newest runs that can be read, oldest first. Only the last two are read whole."""
    runs: list[Source] = []
    for run in reversed(stored):
        try:
            runs.insert(0, run.load(for_trend=len(runs) >= 2))
        except UsageError as error:
            unreadable[run.file] = str(error)
        if len(runs) == most:
            break
    return runs


def _baseline(pinned: RunsInFolder, series: Series, found: RunsInFolder) -> Source | None:
    """The same target's newest run there. One run may be the baseline of one target under any name."""
    if len(pinned.by_series) == len(found.by_series) == 1:
        return pinned.newest.load()
    return pinned.by_series[series][-1].load() if series in pinned.by_series else None


def _some_runs(path: Path) -> RunsInFolder:
    if not (found := find_runs(path)).by_series:
        problem = f"{path}: holds no run. Give a folder that holds runs, each a folder with a report.json."
        raise UsageError(next(iter(found.unreadable.values()), problem))
    return found


def judge_pair(old: Path, new: Path, *, strict: bool = False) -> History:
    """Two runs, or two runs of a fleet."""
    if not all(report_file(path).exists() for path in (old, new)):
        return judge_folder(new, old, strict=strict)
    runs = [load_source(old), load_source(new)]
    return History([history_of(runs, runs[0], strict=strict)])


def _unreadable(problems: Iterable[str]) -> list[str]:
    lines = [f"Left out: {problem.partition(' Give a report.json')[0]}" for problem in problems]
    return lines[:5] + [f"Left out: {len(lines) - 5} more reports that cannot be read."] * (len(lines) > 5)


def judge_folder(
    folder: Path,
    baseline: Path | None = None,
    *,
    strict: bool = False,
    window: int = WINDOW,
    max_age: timedelta | None = None,
) -> History:
    found = _some_runs(folder)
    pinned = _some_runs(baseline) if baseline else None
    tonight, history = ran_tonight(found), History([])
    for series in sorted(found.by_series, key=lambda series: case_order(_name(series))):
        stored = found.by_series[series]
        runs = _readable(stored, window, found.unreadable)
        history.lost_a_newest_run |= stored[-1].file in found.unreadable
        if not runs:
            continue
        old = _baseline(pinned, series, found) if pinned else None
        target = history_of(runs, old or next(iter(runs[-2:-1]), None), strict=strict)
        if pinned and not old:
            target.found.warnings.append(f"{baseline} has no run of it, so it was not held to the baseline.")
            target.found.exit_code = target.found.exit_code or 3
        if series not in tonight:
            target.ran_tonight, target.found = False, Comparison(exit_code=3)
        history.targets.append(target)
    if pinned and len(pinned.by_series) > 1:
        for series in pinned.by_series.keys() - found.by_series.keys():
            history.targets.append(target := history_of([pinned.by_series[series][-1].load()]))
            target.ran_tonight, target.found = False, Comparison(exit_code=3)
    if not history.targets:
        raise UsageError(next(reversed(found.unreadable.values())))
    newest = [runs[-1] for runs in found.by_series.values()]
    history.lost_a_newest_run |= any(may_be_newer(file, newest) for file in found.unreadable)
    history.warnings = _unreadable(found.unreadable.values())
    if history.lost_a_newest_run:
        history.warnings.append("A report that cannot be read may be the newest, so this may be out of date.")
    if max_age and datetime.now(UTC) - (last := found.newest.started) > max_age:
        history.stopped = True
        history.warnings.append(
            f"The newest run started on {last:%Y-%m-%d %H:%M %Z}, which is longer ago than --max-age allows."
        )
    return history
