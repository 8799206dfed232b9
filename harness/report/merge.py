"""Joins the shards of a run, or runs of different cases, into one report."""

import re
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from harness.core.capabilities import State
from harness.core.errors import UsageError
from harness.core.results import CaseResult
from harness.report.folder import OutputFolder, holds_a_run, writing_to
from harness.report.model import ProfileResult, Report, TargetInfo
from harness.report.outcome import conclude, named
from harness.report.retries import after_tries, as_tries, copy_evidence
from harness.report.store import REPORT_FILE, load_report, report_file, write_report
from harness.report.text import case_order, one_line
from harness.report.views import allure, write_views

T = TypeVar("T")
_SHARD = re.compile(r"([1-9][0-9]{0,3})/([1-9][0-9]{0,3})")
_WORST_LAST = (State.PRESENT, State.ABSENT, State.UNKNOWN, State.DEAD)


@dataclass(frozen=True)
class Source:
    """One of the reports that are merged."""

    file: Path
    report: Report

    @cached_property
    def ids(self) -> set[str]:
        return {case.id for case in self.report.cases}


def load_source(path: Path) -> Source:
    return Source(report_file(path), load_report(path))


def _each_once(groups: Iterable[Iterable[T]]) -> list[T]:
    return list(dict.fromkeys(item for group in groups for item in group))


def _require_alike(sources: Sequence[Source]) -> None:
    def traits(report: Report) -> dict[str, object]:
        shards = report.shard.partition("/")[2] if report.shard else "none"
        return {"target.name": report.target.name, "target.lab": report.target.lab, "shard count": shards}

    for source in sources[1:]:
        for key, first in traits(sources[0].report).items():
            if (other := traits(source.report)[key]) != first:
                difference = one_line(f"{key}: is {other}, and {first} in")
                raise UsageError(
                    f"{source.file}: {difference} {sources[0].file}. Merge the parts of one run."
                )


def _missing_shards(sources: Sequence[Source]) -> list[str]:
    seen: dict[str, Path] = {}
    total = 0
    for source in sources:
        if shard := source.report.shard:
            if not (found := _SHARD.fullmatch(shard)) or int(found[1]) > int(found[2]):
                raise UsageError(f"{source.file}: shard: is {one_line(shard)}. It must be K/N, such as 1/2.")
            if other := seen.get(shard):
                raise UsageError(f"{source.file}: shard: is {shard}, as in {other}. Give each shard once.")
            seen[shard], total = source.file, int(found[2])
    expected = (f"{number}/{total}" for number in range(1, total + 1))
    inherited = (source.report.missing_shards for source in sources)
    return _each_once([(shard for shard in expected if shard not in seen), *inherited])


def _is_tried_again(case: CaseResult, source: Source, sources: Sequence[Source]) -> bool:
    """Whether a run that went on from this source, by `--failed-in`, holds the case too."""
    return any(source.report.run_id in other.report.retry_of and case.id in other.ids for other in sources)


def _cases(sources: Sequence[Source]) -> list[CaseResult]:
    first_seen: dict[tuple[str, int], Source] = {}
    earlier: dict[str, list[CaseResult]] = {}
    cases = []
    for source in sorted(sources, key=lambda source: len(source.report.retry_of)):
        for case in source.report.cases:
            if _is_tried_again(case, source, sources):
                earlier.setdefault(case.id, []).extend(as_tries([case], source.report.run_id))
            elif (other := first_seen.setdefault((case.id, case.repeat), source)) is not source:
                twice = f"holds {one_line(case.id)}, as does {other.file}"
                raise UsageError(
                    f"{source.file}: {twice}. For two runs of one case, use `mlconform compare`."
                )
            else:
                # A rerun with a profile has the earlier results in it already.
                held = {each.from_run for each in (case, *case.earlier_tries)}
                tries = [each for each in earlier.pop(case.id, []) if each.from_run not in held]
                cases.append(after_tries(tries, case))
    return sorted(cases, key=lambda case: (case_order(case.id), case.repeat))


def _joined(mappings: Sequence[dict[str, str]]) -> dict[str, str]:
    """Where the sources saw different values, the report gives them all."""
    return {
        key: ", ".join(dict.fromkeys(mapping[key] for mapping in mappings if key in mapping))
        for key in _each_once(mappings)
    }


def _target(targets: Sequence[TargetInfo]) -> TargetInfo:
    return TargetInfo(
        name=targets[0].name,
        lab=targets[0].lab,
        identity=_joined([target.identity for target in targets]),
        versions=_joined([target.versions for target in targets]),
        stand_ins=_joined([target.stand_ins for target in targets]),
        notes=_each_once(target.notes for target in targets),
    )


def _profiles(profiles: Sequence[ProfileResult]) -> list[ProfileResult]:
    merged = []
    for name in dict.fromkeys(profile.name for profile in profiles):
        required = _each_once(profile.required for profile in profiles if profile.name == name)
        optional = _each_once(profile.optional for profile in profiles if profile.name == name)
        merged.append(ProfileResult(name=name, required=required, optional=optional))
    return merged


def merge_reports(sources: Sequence[Source]) -> Report:
    _require_alike(sources)
    sources = sorted(sources, key=lambda source: case_order(source.report.shard or ""))
    reports = [source.report for source in sources]
    missing = _missing_shards(sources)
    first = min(reports, key=lambda report: report.started)
    end = max(report.started.timestamp() + report.seconds for report in reports)
    found = [capability for report in reports for capability in report.capabilities]
    capabilities = {capability.name: capability for capability in found}
    capabilities |= {each.name: each for each in sorted(found, key=lambda c: _WORST_LAST.index(c.state))}
    merged = Report(
        harness_version=", ".join(dict.fromkeys(report.harness_version for report in reports)),
        run_id=first.run_id,
        started=first.started,
        seconds=round(end - first.started.timestamp(), 3),
        finished=not missing and all(report.finished for report in reports),
        interrupted=next((report.interrupted for report in reports if report.interrupted), None),
        strict=any(report.strict for report in reports),
        gate=any(report.gate for report in reports),
        not_selected={
            case_id: key
            for report in reports
            for case_id, key in report.not_selected.items()
            if not any(named(other.cases, [case_id]) for other in reports)
        },
        merged_from=_each_once(report.merged_from or [report.run_id] for report in reports),
        missing_shards=missing,
        target=_target([report.target for report in reports]),
        capabilities=list(capabilities.values()),
        profiles=_profiles([profile for report in reports for profile in report.profiles]),
        cases=_cases(sources),
        leftovers=[left for report in reports for left in report.leftovers],
        kept=[left for report in reports for left in report.kept],
        warnings=_each_once(report.warnings for report in reports),
        unwritten=_each_once(report.unwritten for report in reports),
        troubles=_each_once(report.troubles for report in reports),
        contract=max(reports, key=lambda report: report.started).contract,
    )
    conclude(merged)
    return merged


def _make_room(out: OutputFolder, report: Report) -> None:
    """An earlier merge of the same runs is replaced. One of other runs may be all that is left of them."""
    if not (out.path / REPORT_FILE).exists():
        return
    if set(load_report(out.path).merged_from) <= set(report.merged_from):
        for name in ("evidence", allure.RESULTS):
            shutil.rmtree(out.path / name, ignore_errors=True)
    else:
        out.move_earlier_aside()


def write_merged(report: Report, sources: Sequence[Source], out: Path) -> None:
    """Write the report and its views, with its sources' evidence and Allure results."""
    if any(source.file.parent.resolve() == out.resolve() for source in sources):
        raise holds_a_run(out)
    with writing_to(out, lambda earlier: bool(earlier.merged_from)) as folder:
        _make_room(folder, report)
        _copy_sources(sources, out)
        allure.reconcile(report, out, out / allure.RESULTS)
        write_report(report, out)
        write_views(report, out)


def _copy_sources(sources: Sequence[Source], out: Path) -> None:
    for source in sources:
        folder = source.file.parent
        again = [case for case in source.report.cases if _is_tried_again(case, source, sources)]
        for case in source.report.cases:
            copy_evidence(case, folder, out, as_try_of=source.report.run_id if case in again else None)
        allure.copy_results(folder / allure.RESULTS, out / allure.RESULTS)
        allure.set_aside(out / allure.RESULTS, source.report.run_id, again)
