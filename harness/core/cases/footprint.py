"""What a case needs of a platform and makes there, and how a fixture declares its share of that."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from harness.core import registry
from harness.core.capabilities import Need, as_need
from harness.core.errors import UsageError

F = TypeVar("F")
_DECLARED = "mlconform_footprints"


@dataclass(frozen=True)
class Footprint:
    needs: tuple[str, ...] = ()
    prefers: tuple[str, ...] = ()
    creates: tuple[str, ...] = ()
    changes: tuple[str, ...] = ()


def declares(
    *,
    needs: Sequence[str] = (),
    prefers: Sequence[str] = (),
    creates: Sequence[str] = (),
    changes: Sequence[str] = (),
    when: Sequence[str] = (),
) -> Callable[[F], F]:
    """Decorate a fixture or a kind with what it adds to each case that takes it. The words are those of `case`.

    With `when`, it holds only for a case whose file uses one of these methods or keyword arguments, so that no case
    asks for a permission that it has no use for. A fixture may have several such declarations. What a case itself
    only `prefers` stays optional, even if its fixture needs it.
    """

    def declare(fixture: F) -> F:
        footprint = Footprint(tuple(needs), tuple(prefers), tuple(creates), tuple(changes))
        setattr(fixture, _DECLARED, [(set(when), footprint), *getattr(fixture, _DECLARED, ())])
        return fixture

    return declare


def capabilities(given: Iterable[str]) -> tuple[str, ...]:
    """Once each, the most basic first, since the first that is absent explains a skip."""
    needs = []
    for name in dict.fromkeys(given):
        try:
            needs.append(as_need(name))
        except ValueError as error:
            raise UsageError(f"{name!r} {error}") from None
    order = [*Need, *needs]
    return tuple(sorted(needs, key=order.index))


def builders_of(fixtures: Iterable[str]) -> list[Any]:
    """What builds each of those that are registered."""
    groups = (registry.CLUSTER_FIXTURES, registry.FIXTURES)
    return [
        registry.load(group, name) for name in fixtures for group in groups if name in registry.names(group)
    ]


def declared_by(sources: Iterable[object], used: Collection[str]) -> Iterator[Footprint]:
    """The footprints of these fixtures and kinds, for a case that uses these names."""
    for source in sources:
        declared = getattr(source, _DECLARED, ())
        yield from (footprint for when, footprint in declared if not when or when & {*used})


def combined(own: Footprint, fixtures: Iterable[Footprint]) -> Footprint:
    """What a case itself only prefers is not needed, whatever its fixtures say."""
    every = [*fixtures, own]
    only_preferred = {*own.prefers} - {*own.needs}
    needs = capabilities(need for one in every for need in one.needs if need not in only_preferred)
    return Footprint(
        needs,
        capabilities(need for one in every for need in one.prefers if need not in needs),
        tuple(dict.fromkeys(kind for one in every for kind in one.creates)),
        tuple(dict.fromkeys(kind for one in every for kind in one.changes)),
    )
