"""Finds what dead runs left, from ledgers and from labels and names."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from enum import StrEnum

from harness.core.driver import Driver, Found
from harness.core.errors import Inconclusive
from harness.core.ownership.ledger import Ledger, LedgerEntry
from harness.core.ownership.teardown import Leftover, tear_down
from harness.core.secrets import redact


class Standing(StrEnum):
    DEAD = "dead"
    EXPIRED = "expired"
    UNSURE = "unsure"
    LIVE = "live"
    HANDED_OVER = "handed_over"


@dataclass(frozen=True)
class Stray:
    run_id: str
    entry: LedgerEntry
    standing: Standing


@dataclass
class StrayList:
    strays: list[Stray] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # listings that failed, so more may exist


def dead_with_entries(ledgers: Sequence[Ledger]) -> list[Ledger]:
    return [ledger for ledger in ledgers if not ledger.is_live() and ledger.outstanding()]


def find_strays(drivers: Mapping[str, Driver], ledgers: Sequence[Ledger]) -> StrayList:
    """Everything of any run that these drivers reach, in the order in which to remove it."""
    result = StrayList()
    found: list[tuple[Found, Standing]] = []  # each as its expiry alone would have it
    scopes: dict[str, set[str]] = {}
    for name, driver in drivers.items():
        try:
            scopes[name] = driver.scopes()
            for item in driver.find():
                expired = item.owner.expires < driver.now()
                found.append((item, Standing.EXPIRED if expired else Standing.UNSURE))
        except Exception as error:
            result.problems.append(redact(f"Could not list what is in {name}: {error}"))
    # A Lease speaks for its whole run, and a lock on this machine outranks a Lease.
    alive = {item.owner.run_id: item.alive for item, _ in found if item.alive is not None}
    alive |= {ledger.run_id: ledger.is_live() for ledger in ledgers}
    for ledger in ledgers:
        if not alive[ledger.run_id]:
            entries = [entry for entry in ledger.outstanding() if entry.scope in scopes.get(entry.driver, ())]
            result.strays += [Stray(ledger.run_id, entry, _of_dead_run(drivers, entry)) for entry in entries]
    listed = {_identity(stray.entry) for stray in result.strays}
    known = {run_id: Standing.LIVE if lives else Standing.DEAD for run_id, lives in alive.items()}
    for item, by_expiry in found:
        if _identity(item.entry) not in listed:
            run_id = item.owner.run_id
            result.strays.append(Stray(run_id, item.entry, known.get(run_id, by_expiry)))
    return result


def _identity(entry: LedgerEntry) -> tuple[str, ...]:
    return entry.driver, entry.scope, entry.kind, entry.name


def _of_dead_run(drivers: Mapping[str, Driver], entry: LedgerEntry) -> Standing:
    with suppress(Inconclusive):  # removal asks again, and reports the trouble
        if drivers[entry.driver].handed_over(entry):
            return Standing.HANDED_OVER
    return Standing.DEAD


def remove_strays(
    strays: Sequence[Stray], drivers: Mapping[str, Driver], ledgers: Sequence[Ledger]
) -> list[Leftover]:
    by_run = {ledger.run_id: ledger for ledger in ledgers}
    left: list[Leftover] = []
    for run_id in dict.fromkeys(stray.run_id for stray in strays):
        entries = [stray.entry for stray in strays if stray.run_id == run_id]
        left += tear_down(entries, drivers, by_run.get(run_id))
    for ledger in ledgers:
        if not ledger.is_live():
            ledger.close()
    return left
