"""Removes what a ledger lists, and says what would not go."""

from collections.abc import Iterator, Mapping, Sequence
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
    """What `--keep` may keep: no change to other people's things, and nothing that bills with no cap to hold."""
    billing = _billing_drivers(things)
    return [thing for thing in things if thing.driver not in billing and not thing.undo]


def tear_down(
    things: Sequence[Thing], drivers: Mapping[str, Driver], ledger: Ledger | None
) -> list[Leftover]:
    """Whatever a driver meets, each thing ends as confirmed gone or as a leftover."""
    billing, left = _billing_drivers(things), list[Leftover]()
    # What bills goes first; the sort is stable, so each driver still gets its things in order.
    ordered = sorted(things, key=lambda thing: (thing.driver not in billing, thing.driver))
    for _, group in groupby(ordered, lambda thing: thing.driver):
        for thing, problem in _removals(list(group), drivers):
            if problem:
                left.append(Leftover(thing, redact(problem)))
            elif ledger:
                ledger.mark_gone(thing)
    return left


def _removals(things: Sequence[Thing], drivers: Mapping[str, Driver]) -> Iterator[tuple[Thing, str | None]]:
    """Of one driver's things."""
    unsettled = {thing.key: thing for thing in things}
    try:
        for thing in [thing for thing in things if not reaches(drivers, thing)]:
            yield unsettled.pop(thing.key), f"the target does not reach {thing.scope}"
        if unsettled:
            for thing, problem in drivers[things[0].driver].remove_all(list(unsettled.values())):
                unsettled.pop(thing.key, None)
                yield thing, problem
    except Exception as error:
        yield from ((thing, str(error) or repr(error)) for thing in unsettled.values())
