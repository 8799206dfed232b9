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


def _billing_drivers(entries: Sequence[LedgerEntry]) -> set[str]:
    return {entry.driver for entry in entries if entry.usd_per_hour or entry.gpus}


def spare(entries: Sequence[LedgerEntry]) -> list[LedgerEntry]:
    """What `--keep` may keep: no change to other people's objects, and nothing that bills with no cap to hold."""
    billing = _billing_drivers(entries)
    return [entry for entry in entries if entry.driver not in billing and not entry.undo]


def tear_down(
    entries: Sequence[LedgerEntry], drivers: Mapping[str, Driver], ledger: Ledger | None
) -> list[Leftover]:
    """Whatever a driver meets, each entry ends as confirmed gone or as a leftover."""
    billing, left = _billing_drivers(entries), list[Leftover]()
    # What bills goes first; the sort is stable, so each driver still gets its entries in order.
    ordered = sorted(entries, key=lambda entry: (entry.driver not in billing, entry.driver))
    for name, group in groupby(ordered, lambda entry: entry.driver):
        for entry, problem in _removals(list(group), drivers.get(name)):
            if problem:
                left.append(Leftover(entry, redact(problem)))
            elif ledger:
                ledger.mark_gone(entry)
    return left


def _removals(entries: list[LedgerEntry], driver: Driver | None) -> Iterator[tuple[LedgerEntry, str | None]]:
    unsettled = {entry.key: entry for entry in entries}
    try:
        scopes = driver.scopes() if driver else ()
        for entry in (entry for entry in entries if entry.scope not in scopes):
            yield unsettled.pop(entry.key), f"the target does not reach {entry.scope}"
        if driver and unsettled:
            for entry, problem in driver.remove_all(list(unsettled.values())):
                unsettled.pop(entry.key, None)
                yield entry, problem
    except Exception as error:
        yield from ((entry, str(error) or repr(error)) for entry in unsettled.values())
