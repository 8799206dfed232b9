"""What the user asked a run to do, and the cases that this comes to."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness.core.capabilities import Need
from harness.core.cases.catalog import CaseSpec, id_order
from harness.core.cases.kinds import FAMILIES
from harness.core.cases.profiles import resolve_profile
from harness.core.cases.selection import covered, on_kinds, select, shard, unnamed
from harness.core.errors import UsageError
from harness.plugin.chosen_target import ChosenTarget
from harness.report.model import ProfileResult

_AN_ID = r"c[0-9]+(\[[\w-]+\])?"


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
    retry: int = 0
    site: str | None = None
    # Under plain pytest: the files and folders on its command line, and its `-k` expression.
    within: Sequence[Path] = ()
    keyword: str = ""
    # Ids such as `C12[rayjob]`, which join the variants that the target lists if their case is selected.
    variants: Sequence[str] = ()


def choose(
    request: Request, chosen_target: ChosenTarget, only: Collection[str] | None = None
) -> tuple[list[CaseSpec], list[ProfileResult]]:
    """`only` holds ids. It narrows what is named, and is itself the selection if nothing is."""
    catalog = chosen_target.catalog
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
    if only is not None:
        chosen = [spec for spec in chosen if spec.id in only] if named else select(only, catalog)
    whole = {spec.id for spec in chosen if not spec.chosen_kind}
    chosen += select([word for word in request.variants if word.partition("[")[0].upper() in whole], catalog)
    cases = on_kinds(sorted(chosen, key=lambda spec: id_order(spec.id)), chosen_target.listed_kinds)
    cases = _narrowed_by_keyword(_within(cases, request.within), request.keyword)
    cases = [spec.as_set_in(chosen_target.target and chosen_target.target.cluster) for spec in cases]
    if not cases:
        raise UsageError("No case is selected. `mlconform list` shows them all.")
    if request.shard:
        cases = shard(cases, request.shard, _taking_turns(cases, chosen_target))
    return cases, profiles


def not_selected(request: Request, chosen_target: ChosenTarget) -> dict[str, str | None]:
    """What a bare run, an area or a range leaves out, each with the key that adds it, if one does."""
    if request.keyword or (request.failed_in and not request.profiles):
        return {}
    catalog = chosen_target.catalog
    taken = {spec.id for spec in choose(replace(request, shard=None), chosen_target)[0]}
    own = chosen_target.target.profiles if chosen_target.target else {}
    listed = [
        word for name in request.profiles if name in own for word in own[name].required + own[name].optional
    ]
    words = [word for word in (*request.words, *listed) if "[" not in word]  # a kind names only its variants
    meant = covered(words, catalog) if request.words or request.profiles else catalog
    return {
        spec.id: None if spec.alone else spec.opt_in
        for spec in _within(meant, request.within)
        if spec.id not in taken
    }


def _within(cases: list[CaseSpec], paths: Sequence[Path]) -> list[CaseSpec]:
    return [spec for spec in cases if not paths or any(map(spec.file.is_relative_to, paths))]


def _taking_turns(cases: Sequence[CaseSpec], chosen_target: ChosenTarget) -> list[CaseSpec]:
    """The cases that swap a lent deployment's weights. Their lock is a local file, which no other shard sees."""
    hotload = chosen_target.target.hotload if chosen_target.target else None
    lent = hotload is not None and hotload.lends_a_deployment
    return [spec for spec in cases if lent and Need.HOTLOAD_DEPLOYMENT in spec.needs]


def _narrowed_by_keyword(cases: list[CaseSpec], keyword: str) -> list[CaseSpec]:
    """pytest applies `-k` after the lab has started. One that only lists ids can spare the other cases' builds."""
    if not re.fullmatch(f"{_AN_ID}( or {_AN_ID})*", keyword := " ".join(keyword.lower().split())):
        return cases
    words = keyword.split(" or ")
    spelt = ((spec, " ".join([*spec.names, spec.file.name]).lower()) for spec in cases)
    return [spec for spec, names in spelt if any(word in names for word in words)] or cases


def variants_named_in(texts: Iterable[str]) -> list[str]:
    """The variants in pytest's own words, as in `-k C12[rayjob]` and `::test_it[C12-rayjob]`."""
    kinds = sorted((name for family in FAMILIES.values() for name in family.names()), key=len, reverse=True)
    pattern = rf"(?i)(?<!not )\b([a-z]+[0-9]+)[\[-]({'|'.join(map(re.escape, kinds))})\b"
    return [f"{case}[{kind}]" for text in texts if kinds for case, kind in re.findall(pattern, text)]


def _ids(cases: Sequence[CaseSpec]) -> list[str]:
    return [f"{spec.id}[{spec.chosen_kind}]" if spec.chosen_kind else spec.id for spec in cases]


def require_alone(cases: Sequence[CaseSpec], request: Request, *, in_a_fleet: bool = False) -> None:
    """A case that is declared `alone`, such as an upgrade, runs once, and only because somebody named it."""
    if (spec := next((spec for spec in cases if spec.alone), None)) is None:
        return
    objections = {
        "--failed-in": request.failed_in,
        "--profile": request.profiles,
        "other cases": any(other.id != spec.id for other in cases),
        "--repeat": request.repeat > 1,
        "--retry": request.retry,
        "several targets": in_a_fleet,
    }
    if objection := next((name for name, given in objections.items() if given), None):
        raise UsageError(
            f"{spec.id} runs alone and once, never with {objection}. Run `mlconform run {spec.id}`."
        )
