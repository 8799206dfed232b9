"""Turns ids, ranges, areas and profiles into the cases to run."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from harness.core.cases.catalog import CaseSpec, id_order
from harness.core.cases.kinds import FAMILIES
from harness.core.errors import UsageError
from harness.core.support.documents import nearest

_RANGE = re.compile(r"([A-Z]+)([0-9]{1,6})(?:[-\u2013]|\.\.)(?:\1)?([0-9]{1,6})")
_WITH_KIND = re.compile(r"([^\[\]]+)\[([^\[\]]+)\]")
OptedIn = Callable[[CaseSpec], bool]


@dataclass(frozen=True)
class Execution:
    """One execution: a case, under one variant, in one round of `--repeat`."""

    spec: CaseSpec
    variant: str | None = None
    repeat: int = 1

    @property
    def id(self) -> str:
        return f"{self.spec.id}[{self.variant}]" if self.variant else self.spec.id

    @property
    def key(self) -> str:
        """Its name in pytest."""
        round_ = f"r{self.repeat}" if self.repeat > 1 else None
        return "-".join(filter(None, (self.spec.id, self.variant, round_)))


def _parts(words: Iterable[str]) -> list[str]:
    return [part for word in words for part in re.split(r"[,\s]+", word) if part]


def _matching(word: str, catalog: Sequence[CaseSpec]) -> list[CaseSpec]:
    if found := [spec for spec in catalog if word.casefold() in (spec.id.casefold(), spec.area.casefold())]:
        return found
    if not (span := _RANGE.fullmatch(word.upper())):
        names = [*(spec.id for spec in catalog), *dict.fromkeys(spec.area for spec in catalog)]
        raise UsageError(f"{word!r} is not a case, a range or an area. {nearest(word, names)}")
    prefix, first, last = span[1], int(span[2]), int(span[3])
    if first > last:
        raise UsageError(f"The range {word} runs backwards. Did you mean {prefix}{last}-{prefix}{first}?")
    found = [spec for spec in catalog if (prefix, first) <= id_order(spec.id)[:2] <= (prefix, last)]
    if not found:
        raise UsageError(f"The range {word} holds no case. `mlconform list` shows them all.")
    return found


def unnamed(cases: Sequence[CaseSpec], opted_in: OptedIn) -> list[CaseSpec]:
    """What an area or a bare `run` takes of these. A newer case must not turn an older gate red."""
    joinable = [spec for spec in cases if not spec.alone]
    if all(spec.opt_in for spec in joinable):
        return joinable
    return [spec for spec in joinable if not spec.opt_in or opted_in(spec)]


def select(
    words: Iterable[str], catalog: Sequence[CaseSpec], opted_in: OptedIn = lambda spec: False
) -> list[CaseSpec]:
    """The cases that the words name, once each, in the catalog's order. `C12[rayjob]` is C12 on that kind."""
    chosen: dict[str, dict[str | None, CaseSpec]] = {}
    for part, kind in map(_split, _parts(words)):
        found = _matching(part, catalog)
        if _RANGE.fullmatch(part.upper()):
            found = [spec for spec in found if not spec.alone]
        elif found[0].id.casefold() != part.casefold():
            found = unnamed(found, opted_in)
        for spec in _on_kind(part, kind, found) if kind else found:
            chosen.setdefault(spec.id, {})[spec.chosen_kind] = spec
    return [each for spec in catalog for each in chosen.get(spec.id, {}).values()]


def _split(word: str) -> tuple[str, str | None]:
    match = _WITH_KIND.fullmatch(word)
    return (match[1], match[2]) if match else (word, None)


def _on_kind(word: str, kind: str, cases: Sequence[CaseSpec]) -> list[CaseSpec]:
    """Those of the cases that have a variant for this kind."""
    problem = f"{word}[{kind}]: {word} does not run once for each kind. Write {word}."
    for family in dict.fromkeys(spec.for_each_kind for spec in cases if spec.for_each_kind):
        try:
            name = FAMILIES[family].named(kind)
        except ValueError as error:
            problem = f"{word}[{kind}]: {kind!r} {error}"
        else:
            return [spec.on(**{family: name}) for spec in cases if spec.for_each_kind == family]
    raise UsageError(problem)


def on_kinds(cases: Iterable[CaseSpec], listed: Mapping[str, Sequence[str]]) -> list[CaseSpec]:
    """Each case on the kinds that the target lists, by family: on each where it has variants, and else on
    the first. One whose id named a kind keeps that. A case's variants stay together, the plain id first.
    """
    first = {family: kinds[0] for family, kinds in listed.items()}
    found: dict[str, dict[str, CaseSpec]] = {}
    for spec in cases:
        family, variants = spec.for_each_kind or "", found.setdefault(spec.id, {})
        kinds = [spec.chosen_kind] if spec.chosen_kind else listed.get(family, [])
        kinds = list(filter(spec.runs_on, kinds)) or kinds
        for one in [spec.on(**first | {family: kind}) for kind in kinds] or [spec.on(**first)]:
            if one.chosen_kind or one.variant_id not in variants:
                variants[one.variant_id] = one
    return [
        one for each in found.values() for one in sorted(each.values(), key=lambda one: bool(one.variant))
    ]


def covered(words: Iterable[str], catalog: Sequence[CaseSpec]) -> list[CaseSpec]:
    """All that lies in these ids, ranges and areas, whether or not `select` takes it."""
    ids = {spec.id for part in _parts(words) for spec in _matching(_split(part)[0], catalog)}
    return [spec for spec in catalog if spec.id in ids]


def shard(cases: Sequence[CaseSpec], which: str, together: Sequence[CaseSpec] = ()) -> list[CaseSpec]:
    """Part K of N. Every machine computes the same split, balanced by the cases' usual lengths.

    The cases of `together` all go to the first part, which may leave another part empty.
    """
    match = re.fullmatch(r"([0-9]{1,4})/([0-9]{1,4})", which)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise UsageError(f"--shard {which}: write K/N with K from 1 to N, such as 1/2.")
    if int(match[2]) > len(cases):
        raise UsageError(f"--shard {which}: only {len(cases)} cases are selected. Use fewer shards.")
    parts: list[list[CaseSpec]] = [[] for _ in range(int(match[2]))]
    parts[0] += together
    for spec in sorted((spec for spec in cases if spec not in together), key=lambda spec: -spec.seconds):
        min(parts, key=lambda part: (sum(other.seconds for other in part), len(part))).append(spec)
    return [spec for spec in cases if spec in parts[int(match[1]) - 1]]
