"""What the user asked a run to do, and the cases that this comes to."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.core.cases.catalog import CaseSpec
from harness.core.cases.profiles import resolve_profile
from harness.core.cases.selection import select, shard, unnamed
from harness.core.errors import UsageError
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
    retry: int = 0
    site: str | None = None
    # Under plain pytest: its `-k` expression.
    keyword: str = ""


def choose(
    request: Request, chosen_target: ChosenTarget, only: Collection[str] | None = None
) -> tuple[list[CaseSpec], list[ProfileResult]]:
    """`only` holds ids. It narrows what is named, and is itself the selection if nothing is."""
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
    cases = _narrowed_by_keyword(cases, request.keyword)
    if only is not None:
        cases = [spec for spec in select(only, catalog) if spec in cases or not named]
    if not cases:
        raise UsageError("No case is selected. `mlconform list` shows them all.")
    return shard(cases, request.shard) if request.shard else cases, profiles


def _narrowed_by_keyword(cases: list[CaseSpec], keyword: str) -> list[CaseSpec]:
    """pytest applies `-k` after the lab has started. One that only lists ids can spare the other cases' builds."""
    if not re.fullmatch(r"c[0-9]+( or c[0-9]+)*", keyword := " ".join(keyword.lower().split())):
        return cases
    words = keyword.split(" or ")
    return [spec for spec in cases if any(w in f"{spec.id} {spec.file.name}".lower() for w in words)] or cases


def _ids(cases: Sequence[CaseSpec]) -> list[str]:
    return [spec.id for spec in cases]


def require_alone(cases: Sequence[CaseSpec], request: Request, *, in_a_fleet: bool = False) -> None:
    """A case that is declared `alone`, such as an upgrade, runs once, and only because somebody named it."""
    if (spec := next((spec for spec in cases if spec.alone), None)) is None:
        return
    objections = {
        "--failed-in": request.failed_in,
        "--profile": request.profiles,
        "other cases": len(cases) > 1,
        "--repeat": request.repeat > 1,
        "--retry": request.retry,
        "several targets": in_a_fleet,
    }
    if objection := next((name for name, given in objections.items() if given), None):
        raise UsageError(
            f"{spec.id} runs alone and once, never with {objection}. Run `mlconform run {spec.id}`."
        )
