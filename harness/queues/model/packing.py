"""Bounds on whether some pods fit some nodes at once. Between the two, it hangs on where each pod is put."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal

from harness.kube.inventory.amounts import ZERO, Amounts, summed
from harness.kube.inventory.nodes import Room

Blocks = Sequence[Sequence[Room]]


@dataclass(frozen=True, eq=False)
class Gang:
    """Pods alike, and where they may go. Each `slice_size` of them must share one block."""

    requests: Amounts
    count: int
    rooms: frozenset[Room]
    slice_size: int = 1


def asked_of_a_node(requests: Mapping[str, Decimal], without: Collection[str] = ()) -> Amounts:
    return {name: amount for name, amount in requests.items() if amount and name not in without} | {
        "pods": Decimal(1)
    }


def holds(free: Mapping[str, Decimal], requests: Amounts) -> int:
    return max(0, min(int(free.get(name, ZERO) / amount) for name, amount in requests.items()))


def _left_at_worst(room: Room, others: Sequence[Gang]) -> Amounts:
    free = room.allocatable
    for other in (one for one in others if room in one.rooms):
        count = min(other.count, holds(room.allocatable, other.requests))
        free = summed([free, {name: -amount * count for name, amount in other.requests.items()}])
    return free


def room_for(gang: Gang, blocks: Blocks, enough: int, beside: Sequence[Gang] = ()) -> int:
    """How many of its pods fit, up to `enough`, if every node has all that it can hold of those `beside` it."""
    total, size = 0, gang.slice_size
    for block in blocks:
        here = 0
        for room in (one for one in block if one in gang.rooms):
            here += holds(_left_at_worst(room, beside), gang.requests)
            if total + here // size * size >= enough:
                return enough
        total += here // size * size
    return min(total, enough)


def surely_fits(gang: Gang, blocks: Blocks, earlier: Sequence[Gang]) -> bool:
    """Wherever the earlier ones were put."""

    def displaced(other: Gang) -> int:
        each = max(
            math.ceil(other.requests.get(name, ZERO) / amount) for name, amount in gang.requests.items()
        )
        return other.count * math.ceil(each / gang.slice_size) * gang.slice_size

    earlier = [one for one in earlier if not one.rooms.isdisjoint(gang.rooms)]
    spare = gang.count + sum(map(displaced, earlier))
    if room_for(gang, blocks, spare) == spare:
        return True
    return bool(earlier) and room_for(gang, blocks, gang.count, earlier) == gang.count


def first_that_cannot_fit(gangs: Sequence[Gang], rooms: Sequence[Room]) -> Gang | None:
    """However they are all put."""
    for gang in gangs:
        # Each pod that is as large, and has no other nodes, takes the place of one or more.
        rivals = [one for one in gangs if one.rooms <= gang.rooms]
        places = sum(one.count * holds(one.requests, gang.requests) for one in rivals)
        if room_for(Gang(gang.requests, places, gang.rooms), [rooms], places) < places:
            return gang
        if len(rivals) > 1:
            there = summed(room.allocatable for room in rooms if room in gang.rooms)
            asked = summed(
                {name: amount * one.count for name, amount in one.requests.items()} for one in rivals
            )
            if any(amount > there.get(name, ZERO) for name, amount in asked.items()):
                return gang
    return None
