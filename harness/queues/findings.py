"""What a rule or a replay found."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from typing import Any

from harness.core.support.nested import dotted
from harness.kube.inventory.objects import FieldRef


class Level(StrEnum):
    FAILURE = "failure"
    WARNING = "warning"
    NOT_CHECKED = "not_checked"


@dataclass(frozen=True)
class Finding:
    """`words` are Kueue's: those that it `said`, or else those that it has for this state.

    `stops` holds what it keeps from being admitted, by which a real Kueue's verdict finds its cause.
    `blocking` marks queued work that was not judged.
    """

    level: Level
    ref: FieldRef | None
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
        return f"{self.ref}: {sentences}" if self.ref else sentences

    def as_json(self) -> dict[str, Any]:
        ref = self.ref
        return {
            "level": self.level.value,
            "file": ref and ref.obj.file,
            "line": ref and ref.line,
            "object": ref and ref.obj.title,
            "field": ref and dotted(ref.key),
            "problem": self.problem,
            "kueue": self.words or None,
            "observed": self.said,
            "fix": self.fix or None,
            "blocking": self.blocking,
        }


failure = partial(Finding, Level.FAILURE)
warning = partial(Finding, Level.WARNING)


def failure_if(certain: object) -> Level:
    return Level.FAILURE if certain else Level.WARNING


def unchecked(what: str, why: str, ref: FieldRef | None = None, *, blocking: bool = False) -> Finding:
    return Finding(Level.NOT_CHECKED, ref, what, why, blocking=blocking)


def listed(names: Iterable[str], most: int = 4) -> str:
    every = list(dict.fromkeys(names))
    shown = every if len(every) <= most else [*every[: most - 1], f"{len(every) - most + 1} more"]
    return " and ".join(filter(None, (", ".join(shown[:-1]), *shown[-1:])))
