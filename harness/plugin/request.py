"""What the user asked a run to do, and the cases that this comes to."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.core.catalog import CaseSpec
from harness.core.errors import UsageError
from harness.core.profiles import resolve_profile
from harness.core.results import Verdict
from harness.core.selection import select, shard, unnamed
from harness.plugin.chosen_target import ChosenTarget
from harness.report.model import ProfileResult


@dataclass(frozen=True)
class Request:
    words: Sequence[str] = ()
    profiles: Sequence[str] = ()
    target: str | None = None
    context: str | None = None
    failed_in: Path | None = None
    shard: str | None = None
    repeat: int = 1
    strict: bool = False
    keep: bool = False
    out: Path | None = None
    # Under plain pytest: the files and folders on its command line.
    within: Sequence[Path] = ()


def choose(request: Request, chosen_target: ChosenTarget) -> tuple[list[CaseSpec], list[ProfileResult]]:
    catalog = chosen_target.catalog()
    opted_in = chosen_target.opted_in
    named = request.words or request.profiles
    chosen = select(request.words, catalog, opted_in) if named else unnamed(catalog, opted_in)
    profiles = []
    for name in request.profiles:
        own = chosen_target.target.profiles if chosen_target.target else {}
        required, optional = resolve_profile(
            name, own, chosen_target.sections, catalog, opted_in, chosen_target.sets
        )
        profiles.append(ProfileResult(name=name, required=_ids(required), optional=_ids(optional)))
        chosen += required + optional
    cases = [spec for spec in catalog if spec in chosen]
    if request.within:
        cases = [spec for spec in cases if any(spec.file.is_relative_to(path) for path in request.within)]
    if request.failed_in:
        again = select(_not_passed(request.failed_in), catalog)
        cases = [spec for spec in cases if spec in again]
    if not cases:
        raise UsageError("No case is selected. `mlconform list` shows them all.")
    return shard(cases, request.shard) if request.shard else cases, profiles


def _ids(cases: Sequence[CaseSpec]) -> list[str]:
    return [spec.id for spec in cases]


def _not_passed(run: Path) -> set[str]:
    from harness.report.store import load_report

    ids = {result.case_id for result in load_report(run).cases if result.verdict is not Verdict.PASS}
    if not ids:
        raise UsageError(f"{run}: every case passed, so --failed-in selects nothing.")
    return ids
