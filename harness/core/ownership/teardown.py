"""Removes what a ledger lists, and says what would not go."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from harness.core.driver import Driver
from harness.core.ownership.ledger import Ledger, LedgerEntry
from harness.core.secrets import redact


@dataclass(frozen=True)
class Leftover:
    entry: LedgerEntry
    reason: str


def reaches(drivers: Mapping[str, Driver], entry: LedgerEntry) -> bool:
    return entry.driver in drivers and entry.scope in drivers[entry.driver].scopes()


def _billing_drivers(entries: Sequence[LedgerEntry]) -> set[str]:
    return {entry.driver for entry in entries if entry.usd_per_hour or entry.gpus}


def spare(entries: Sequence[LedgerEntry]) -> list[LedgerEntry]:
    """What `--keep` may keep: no change to other people's things, and nothing that bills with no cap to hold."""
    billing = _billing_drivers(entries)
    return [entry for entry in entries if entry.driver not in billing and not entry.undo]


def tear_down(
    entries: Sequence[LedgerEntry], drivers: Mapping[str, Driver], ledger: Ledger | None
) -> list[Leftover]:
    """Whatever a driver meets, each thing ends as confirmed gone or as a leftover."""
    billing, left = _billing_drivers(entries), list[Leftover]()
    # What bills goes first; the sort is stable, so each driver still gets its things in order.
    ordered = sorted(entries, key=lambda entry: (entry.driver not in billing, entry.driver))
    for _, group in groupby(ordered, lambda entry: entry.driver):
        for entry, problem in _removals(list(group), drivers):
            if problem:
                left.append(Leftover(entry, redact(problem)))
            elif ledger:
                ledger.mark_gone(entry)
    return left


def _removals(
    entries: Sequence[LedgerEntry], drivers: Mapping[str, Driver]
) -> Iterator[tuple[LedgerEntry, str | None]]:
    """Of one driver's things."""
    unsettled = {entry.key: entry for entry in entries}
    try:
        for entry in [entry for entry in entries if not reaches(drivers, entry)]:
            yield unsettled.pop(entry.key), f"the target does not reach {entry.scope}"
        if unsettled:
            for entry, problem in drivers[entries[0].driver].remove_all(list(unsettled.values())):
                unsettled.pop(entry.key, None)
                yield entry, problem
    except Exception as error:
        yield from ((entry, str(error) or repr(error)) for entry in unsettled.values())
