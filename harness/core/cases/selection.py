"""Turns ids, ranges, areas and profiles into the cases to run."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from harness.core.cases.catalog import CaseSpec, id_order
from harness.core.errors import UsageError
from harness.core.support.documents import nearest

_RANGE = re.compile(r"([A-Z]+)([0-9]{1,6})(?:[-\u2013]|\.\.)(?:\1)?([0-9]{1,6})")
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
    """The cases that the words name, once each, in the catalog's order."""
    chosen: set[str] = set()
    for part in _parts(words):
        found = _matching(part, catalog)
        if _RANGE.fullmatch(part.upper()):
            found = [spec for spec in found if not spec.alone]
        elif found[0].id.casefold() != part.casefold():
            found = unnamed(found, opted_in)
        chosen.update(spec.id for spec in found)
    return [spec for spec in catalog if spec.id in chosen]


def covered(words: Iterable[str], catalog: Sequence[CaseSpec]) -> list[CaseSpec]:
    """All that lies in these ids, ranges and areas, whether or not `select` takes it."""
    ids = {spec.id for part in _parts(words) for spec in _matching(part, catalog)}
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
