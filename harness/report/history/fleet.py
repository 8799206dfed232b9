"""Judges each target of a folder by its newest run, against the one before or a baseline."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path

from harness.core.errors import UsageError
from harness.core.results import MetricLabel, Verdict
from harness.report import facts
from harness.report.history.compare import Comparison, ValueChange, changed_values, compare_reports
from harness.report.history.folder import (
    RunsInFolder,
    Series,
    StoredRun,
    find_runs,
    may_be_newer,
    ran_tonight,
    stored_run,
)
from harness.report.history.trend import CaseTrend, RunDigest, digest_of, trend_of
from harness.report.model import Report
from harness.report.outcome import counts_in_words, headline, is_untested, worst_exit_code
from harness.report.store import load_report, report_file
from harness.report.text import case_order, one_line

WINDOW = 30


@dataclass(frozen=True)
class RunInTrend:
    run_id: str
    started: datetime
    folder: Path
    exit_code: int
    stand_ins: list[str]
    headline: str
    versions: list[ValueChange]  # what changed since the run before


@dataclass(frozen=True)
class RunInBrief:
    run_id: str
    started: datetime
    target: str
    lab: bool
    stand_ins: list[str]
    headline: str
    notices: list[str]
    is_whole: bool  # nothing was skipped, waived or left out

    @classmethod
    def of(cls, run: Report) -> "RunInBrief":
        target = run.target
        notices, is_whole = list(facts.notices(run)), not any(map(is_untested, run.cases))
        return cls(
            run.run_id,
            run.started,
            target.name,
            target.lab,
            list(target.stand_ins),
            headline(run),
            notices,
            is_whole,
        )


@dataclass
class TargetHistory:
    """Small, so that a whole fleet's fit in memory: it keeps no report."""

    name: str
    old: RunInBrief | None
    new: RunInBrief
    found: Comparison
    runs: list[RunInTrend]
    trend: list[CaseTrend]
    labels: dict[str, dict[str, MetricLabel]]  # by case and metric
    reasons: dict[str, str]  # why each case did not pass in the newest run
    ran_tonight: bool = True


@dataclass
class FleetHistory:
    targets: list[TargetHistory]
    warnings: list[str] = field(default_factory=list)
    lost_a_newest_run: bool = False
    stopped: bool = False  # even the newest run is too old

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


def _in_trend(runs: Sequence[tuple[StoredRun, RunDigest | Report]]) -> list[RunInTrend]:
    """A run that could not reach a part says nothing of its version, and so marks no change."""
    known: dict[str, str] = {}
    found = []
    for run, digest in runs:
        versions = digest.target.versions | {"mlconform": digest.harness_version}
        changes = [change for change in changed_values(known, versions) if change.old and change.new]
        words = (
            headline(digest)
            if isinstance(digest, Report)
            else counts_in_words(c.verdict for c in digest.cases)
        )
        folder, stand_ins = Path(run.file).parent, list(digest.target.stand_ins)
        found.append(RunInTrend(run.run_id, run.started, folder, digest.exit_code, stand_ins, words, changes))
        known |= versions
    return found


def history_of(
    runs: Sequence[tuple[StoredRun, RunDigest | Report]], old: Report | None, new: Report, *, strict: bool
) -> TargetHistory:
    return TargetHistory(
        _name(runs[-1][0].series),
        RunInBrief.of(old) if old else None,
        RunInBrief.of(new),
        compare_reports(old or new.model_copy(update={"cases": []}), new, strict=strict),
        _in_trend(runs),
        trend_of([digest for _, digest in runs]),
        {case.id: case.labels for case in new.cases},
        {case.id: one_line(case.reason) for case in new.cases if case.verdict is not Verdict.PASS},
    )


def _readable(
    stored: Sequence[StoredRun], most: int, unreadable: dict[str, str]
) -> tuple[list[tuple[StoredRun, RunDigest | Report]], list[Report]]:
    """The newest runs that can be read, oldest first. Only the last two are read whole."""
    runs: list[tuple[StoredRun, RunDigest | Report]] = []
    for run in reversed(stored):
        try:
            runs.insert(0, (run, run.load() if len(runs) < 2 else digest_of(run)))
        except UsageError as error:
            unreadable[run.file] = str(error)
        if len(runs) == most:
            break
    return runs, [report for _, report in runs[-2:] if isinstance(report, Report)]


def _baseline(pinned: RunsInFolder, series: Series, found: RunsInFolder) -> Report | None:
    """The same target's newest run there. One run may be the baseline of one target under any name."""
    if len(pinned.by_series) == len(found.by_series) == 1:
        return pinned.newest.load()
    return pinned.by_series[series][-1].load() if series in pinned.by_series else None


def _some_runs(path: Path) -> RunsInFolder:
    if not (found := find_runs(path)).by_series:
        problem = f"{path}: holds no run. Give a folder that holds runs, each a folder with a report.json."
        raise UsageError(next(iter(found.unreadable.values()), problem))
    return found


def judge_pair(old: Path, new: Path, *, strict: bool = False) -> FleetHistory:
    """Two runs, or two runs of a fleet."""
    if not all(report_file(path).exists() for path in (old, new)):
        return judge_folder(new, old, strict=strict)
    was, now = load_report(old), load_report(new)
    runs = [(stored_run(str(report_file(path))), report) for path, report in ((old, was), (new, now))]
    return FleetHistory([history_of(runs, was, now, strict=strict)])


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
) -> FleetHistory:
    found = _some_runs(folder)
    pinned = _some_runs(baseline) if baseline else None
    tonight, fleet = ran_tonight(found), FleetHistory([])
    for series in sorted(found.by_series, key=lambda series: case_order(_name(series))):
        stored = found.by_series[series]
        runs, reports = _readable(stored, window, found.unreadable)
        fleet.lost_a_newest_run |= stored[-1].file in found.unreadable
        if not reports:
            continue
        old = _baseline(pinned, series, found) if pinned else None
        target = history_of(runs, old or next(iter(reports[:-1]), None), reports[-1], strict=strict)
        if pinned and not old:
            target.found.warnings.append(f"{baseline} has no run of it, so it was not held to the baseline.")
            target.found.exit_code = target.found.exit_code or 3
        if series not in tonight:
            target.ran_tonight, target.found = False, Comparison(exit_code=3)
        fleet.targets.append(target)
    if pinned and len(pinned.by_series) > 1:
        for series in pinned.by_series.keys() - found.by_series.keys():
            report = (run := pinned.by_series[series][-1]).load()
            fleet.targets.append(target := history_of([(run, report)], None, report, strict=False))
            target.ran_tonight, target.found = False, Comparison(exit_code=3)
    if not fleet.targets:
        raise UsageError(next(reversed(found.unreadable.values())))
    newest = [runs[-1] for runs in found.by_series.values()]
    fleet.lost_a_newest_run |= any(may_be_newer(file, newest) for file in found.unreadable)
    fleet.warnings = _unreadable(found.unreadable.values())
    if fleet.lost_a_newest_run:
        fleet.warnings.append("A report that cannot be read may be the newest, so this may be out of date.")
    if max_age and datetime.now(UTC) - (last := found.newest.started) > max_age:
        fleet.stopped = True
        fleet.warnings.append(
            f"The newest run started on {last:%Y-%m-%d %H:%M %Z}, which is longer ago than --max-age allows."
        )
    return fleet
