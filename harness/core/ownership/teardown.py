"""Removes what a ledger lists, and says what would not go."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from harness.core.driver import Driver
from harness.core.ownership.ledger import Ledger, Thing
from harness.core.secrets import redact


@dataclass(frozen=True)
class Leftover:
    thing: Thing
    reason: str


def reaches(drivers: Mapping[str, Driver], thing: Thing) -> bool:
    return thing.driver in drivers and thing.scope in drivers[thing.driver].scopes()


def _billing_drivers(things: Sequence[Thing]) -> set[str]:
    return {thing.driver for thing in things if thing.usd_per_hour or thing.gpus}


def spare(things: Sequence[Thing]) -> list[Thing]:
    """What `--keep` may keep: nothing that bills, since no cap could hold once the run has ended."""
    billing = _billing_drivers(things)
    return [thing for thing in things if thing.driver not in billing]


def tear_down(
    things: Sequence[Thing], drivers: Mapping[str, Driver], ledger: Ledger | None
) -> list[Leftover]:
    left = [Leftover(t, f"the target does not reach {t.scope}") for t in things if not reaches(drivers, t)]
    # What bills goes first; the sort is stable, so each driver still gets its things in order.
    billing = _billing_drivers(things)
    reachable = [thing for thing in things if reaches(drivers, thing)]
    reachable.sort(key=lambda thing: (thing.driver not in billing, thing.driver))
    for name, group in groupby(reachable, lambda thing: thing.driver):
        for thing, problem in drivers[name].remove_all(list(group)):
            if problem:
                left.append(Leftover(thing, redact(problem)))
            elif ledger:
                ledger.mark_gone(thing)
    return left
