"""Finds the runs in a folder, and which target each tested, from the first lines of each report."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from itertools import chain
from pathlib import Path

from pydantic import AwareDatetime
from pydantic_core import from_json

from harness.core.errors import UsageError
from harness.core.results import ReportPart
from harness.report.merge import Source, merge_reports
from harness.report.model import Report
from harness.report.store import EARLIER, REPORT_FILE, load_report
from harness.report.text import case_order

MAX_DEPTH = 5
NIGHT = timedelta(hours=12)
_HEAD_BYTES = 2048
_NOT_RUNS = ("evidence", "allure-results")

# A target's name, whether it is the lab, and the shard.
Series = tuple[str, bool, str | None]


class _HeadTarget(ReportPart):
    name: str
    lab: bool


class _Head(ReportPart):
    run_id: str
    started: AwareDatetime
    shard: str | None
    merged_from: tuple[str, ...] = ()
    retry_of: tuple[str, ...] = ()
    target: _HeadTarget


@dataclass(frozen=True, slots=True)
class StoredRun:
    file: str
    run_id: str
    started: datetime
    series: Series
    merged_from: Sequence[str]
    retry_of: Sequence[str]
    # The files of the runs that it went on from, by `--failed-in`.
    bases: Sequence[str] = ()

    def load(self, *, for_trend: bool = False) -> Source:
        """A rerun counts together with what it went on from."""
        files = map(Path, (*self.bases, self.file))
        *bases, own = sources = [Source(file, load_report(file, for_trend=for_trend)) for file in files]
        holds_all = all(base.ids <= own.ids for base in bases)
        if not bases or (holds_all and any(case.earlier_tries for case in own.report.cases)):
            return own
        merged = merge_reports(sources)
        return Source(own.file, merged.model_copy(update={"run_id": self.run_id, "started": self.started}))


@dataclass
class RunsInFolder:
    by_series: dict[Series, list[StoredRun]] = field(default_factory=dict)  # oldest first
    unreadable: dict[str, str] = field(default_factory=dict)  # why, by file

    @property
    def newest(self) -> StoredRun:
        return max((runs[-1] for runs in self.by_series.values()), key=lambda run: run.started)


def _stored_run(file: str) -> StoredRun:
    head: _Head | Report
    try:
        with open(file, "rb") as opened:  # noqa: PTH123 - thousands of Paths would cost more than the reads
            head = _Head.model_validate(from_json(opened.read(_HEAD_BYTES), allow_partial=True))
    except (OSError, ValueError):  # another program has saved it in its own way, or it is broken
        head = load_report(Path(file))
    series = head.target.name, head.target.lab, head.shard
    return StoredRun(file, head.run_id, head.started, series, head.merged_from, head.retry_of)


def _report_files(folder: str, depth: int = 0) -> Iterator[str]:
    """Links come last, so that one such as `latest` does not stand for the run that it points at."""
    try:
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda entry: (entry.is_symlink(), entry.name))
    except OSError:
        yield os.path.join(folder, REPORT_FILE)  # noqa: PTH118 - it is then named as unreadable
        return
    for entry in entries:
        if entry.name == REPORT_FILE:
            yield entry.path
        elif depth < MAX_DEPTH and entry.name[0] != "." and entry.name not in _NOT_RUNS and entry.is_dir():
            yield from _report_files(entry.path, depth + 1)


def _with_reruns_joined(runs: list[StoredRun]) -> list[StoredRun]:
    files = {run.run_id: run.file for run in runs}
    retried = {run_id for run in runs for run_id in run.retry_of}
    return [
        replace(run, bases=[files[base] for base in run.retry_of if base in files]) if run.retry_of else run
        for run in runs
        if run.run_id not in retried
    ]


def find_runs(path: Path) -> RunsInFolder:
    if not path.exists():
        raise UsageError(f"{path}: does not exist. Give two runs, or one folder that holds runs.")
    found = RunsInFolder()
    distinct: dict[object, StoredRun] = {}
    for file in _report_files(str(path)) if path.is_dir() else [str(path)]:
        try:
            run = _stored_run(file)
            distinct.setdefault((run.run_id, run.started, run.series, bool(run.merged_from)), run)
        except UsageError as error:
            found.unreadable[file] = str(error)
    merged = {(run.series[0], run_id) for run in distinct.values() for run_id in run.merged_from}
    for run in sorted(distinct.values(), key=lambda run: run.started):
        if run.merged_from or (run.series[0], run.run_id) not in merged:
            found.by_series.setdefault(run.series, []).append(run)
    found.by_series = {series: _with_reruns_joined(runs) or runs for series, runs in found.by_series.items()}
    return found


def ran_tonight(found: RunsInFolder) -> set[Series]:
    """Tonight is the twelve hours up to the newest run. A younger folder is told into nights by its runs."""
    dusk = found.newest.started - NIGHT
    if any(runs[0].started <= dusk for runs in found.by_series.values()):
        return {series for series, runs in found.by_series.items() if runs[-1].started > dusk}
    night: set[Series] = set()
    for run in sorted(chain(*found.by_series.values()), key=lambda run: run.started):
        if Path(run.file).parent.parent.name != EARLIER:
            night = {run.series} if run.series in night else night | {run.series}
    return night


def may_be_newer(file: str, runs: Sequence[StoredRun]) -> bool:
    """Whether an unreadable report is named like a target's newest run, and after it."""

    def shape(path: str) -> str:
        return re.sub(r"(?<=[0-9]{6}-)[a-z0-9]{9}\b|[0-9]+", "0", path)

    return any(shape(file) == shape(run.file) and case_order(file) > case_order(run.file) for run in runs)
