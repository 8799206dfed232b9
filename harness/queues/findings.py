"""What a rule or a replay found."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from harness.core.support.nested import dotted
from harness.kube.inventory.items import Spot


class Weight(StrEnum):
    FAILURE = "failure"
    WARNING = "warning"
    NOT_CHECKED = "not_checked"


@dataclass(frozen=True)
class Finding:
    """`words` are Kueue's: those that it `said`, or else those that it has for this state.

    `stops` holds what it keeps from being admitted, by which a real Kueue's verdict finds its cause.
    `blocking` marks queued work that was not judged.
    """

    weight: Weight
    spot: Spot | None
    problem: str
    fix: str = ""
    words: str = ""
    said: bool = False
    stops: tuple[object, ...] = ()
    blocking: bool = False

    @property
    def quote(self) -> str:
        return f'Kueue {"says" if self.said else "would say"}: "{self.words}"' if self.words else ""

    def __str__(self) -> str:
        sentences = " ".join(filter(None, (self.problem, self.quote and f"{self.quote}.", self.fix)))
        return f"{self.spot}: {sentences}" if self.spot else sentences

    def as_json(self) -> dict[str, Any]:
        spot = self.spot
        return {
            "level": self.weight.value,
            "file": spot and spot.item.file,
            "line": spot and spot.line,
            "object": spot and spot.item.title,
            "field": spot and dotted(spot.key),
            "problem": self.problem,
            "kueue": self.words or None,
            "observed": self.said,
            "fix": self.fix or None,
            "blocking": self.blocking,
        }


def failure_if(certain: object) -> Weight:
    return Weight.FAILURE if certain else Weight.WARNING


def unchecked(what: str, why: str, spot: Spot | None = None, *, blocking: bool = False) -> Finding:
    return Finding(Weight.NOT_CHECKED, spot, what, why, blocking=blocking)


def listed(names: Iterable[str], most: int = 4) -> str:
    every = list(dict.fromkeys(names))
    shown = every if len(every) <= most else [*every[: most - 1], f"{len(every) - most + 1} more"]
    return " and ".join(filter(None, (", ".join(shown[:-1]), *shown[-1:])))
