"""Tries many things at once, and again in less company each one whose answer the others may have changed."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from harness.queues.plane.server import Server


@dataclass(eq=False, kw_only=True)
class Contender:
    lane: Hashable  # no two of one lane go together
    wants: tuple[Hashable, ...]  # what it competes for
    company: int = 1000  # the most others that may compete with it
    doomed: bool = False  # the rules expect a refusal
    refusal: str = ""

    def is_certain(self) -> bool:
        """Whether it would have had this answer alone."""
        return not self.refusal


C = TypeVar("C", bound=Contender)


def in_waves(server: Server, contenders: Sequence[C], run: Callable[[list[C]], None], doing: str) -> None:
    """`run` sets the answer of each in a wave, and leaves nothing of it behind."""
    waiting, repeated = list(contenders), set[C]()
    while waiting:
        wave, present = _next_wave(waiting)
        run(wave)
        done = set()
        for one in wave:
            others = max((present[want] - 1 for want in one.wants), default=0)
            # A program may not yet have seen the last wave go, so a refusal that is not expected must recur.
            if one.is_certain() or (not others and (not one.refusal or one.doomed or one in repeated)):
                done.add(one)
            repeated |= set() if others else {one}
            one.company = others // 2 if one.refusal and not one.doomed else 0
        waiting = [one for one in waiting if one not in done]
        server.progress(doing, len(contenders) - len(waiting), len(contenders))


def _next_wave(waiting: Sequence[C]) -> tuple[list[C], Counter[Hashable]]:
    wave, lanes, present, most = [], set(), Counter[Hashable](), dict[Hashable, int]()
    for one in waiting:
        if one.lane not in lanes and all(
            present[want] <= min(one.company, most.get(want, one.company)) for want in one.wants
        ):
            wave.append(one)
            lanes.add(one.lane)
            present.update(one.wants)
            most |= {want: min(one.company, most.get(want, one.company)) for want in one.wants}
    return wave, present
