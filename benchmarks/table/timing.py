"""One command's figures at one size."""

import math
import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from benchmarks.measure import OURS, Measured, measure

ROUNDS = 3


@dataclass(frozen=True)
class Timed:
    command: str
    size: str
    runs: Sequence[Measured]
    most: float = math.inf
    """The bound on its seconds at the large size, beside the one on its growth."""
    most_mib: float = math.inf

    @property
    def figures(self) -> list[float]:
        """The medians of its wall time, CPU time and peak memory."""
        return [
            median(each)
            for each in zip(*((r.seconds, r.cpu_seconds, r.peak_mib) for r in self.runs), strict=True)
        ]


# A group's rows, from an empty folder, the multiple of the usual size, and the seed.
Rows = Callable[[Path, int, int], Iterator[Timed]]


def once(*words: str | Path, codes: Collection[int] = (0,)) -> Measured:
    ran, typed = measure([*OURS, *words]), " ".join(map(str, words))
    print(f"{ran.seconds:7.1f} s  mlconform {typed}", file=sys.stderr, flush=True)
    if ran.code not in codes:
        raise RuntimeError(f"mlconform {typed} exited {ran.code}")
    return ran


def rounds(*words: str | Path, codes: Collection[int] = (0,)) -> list[Measured]:
    return [once(*words, codes=codes) for _ in range(ROUNDS)]
