"""Rounds of pairs in which no node appears twice, so that a round's pairs can run at the same time."""

from collections.abc import Iterable, Iterator, Sequence

Pair = tuple[str, str]


def pair_of(one: str, other: str) -> Pair:
    return (one, other) if one < other else (other, one)


def neighbours(nodes: Sequence[str]) -> list[Pair]:
    """An odd node is left over."""
    return list(map(pair_of, nodes[::2], nodes[1::2]))


def every_link(nodes: Sequence[str]) -> Iterator[list[Pair]]:
    """A round robin: n - 1 rounds, or n if that is odd."""
    seats = [*nodes, *[""] * (len(nodes) % 2)]
    for _ in range(len(seats) - 1):
        facing = zip(seats[: len(seats) // 2], reversed(seats), strict=False)
        yield [pair_of(one, other) for one, other in facing if one and other]
        seats.insert(1, seats.pop())


def disjoint(pairs: Iterable[Pair]) -> list[Pair]:
    """As many as fit in one round, the first first."""
    taken: set[str] = set()
    chosen = []
    for pair in pairs:
        if taken.isdisjoint(pair):
            taken.update(pair)
            chosen.append(pair)
    return chosen
