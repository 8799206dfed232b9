"""What a rule or a replay found."""

from collections.abc import Hashable, Iterable
from dataclasses import KW_ONLY, dataclass
from decimal import Decimal
from enum import StrEnum
from functools import partial
from typing import Any

from harness.core.support.nested import dotted
from harness.kube.inventory.amounts import ZERO
from harness.kube.inventory.objects import FieldRef, KubeObject
from harness.queues.rule_ids import RuleId


class Level(StrEnum):
    FAILURE = "failure"
    WARNING = "warning"
    ACCEPTED = "accepted"
    NOT_CHECKED = "not_checked"


@dataclass(frozen=True)
class Finding:
    """`words` are Kueue's: those that it `said`, or else those that it has for this state."""

    level: Level
    ref: FieldRef | None
    problem: str
    fix: str = ""
    words: str = ""
    _: KW_ONLY
    rule: RuleId
    said: bool = False
    speaker: str = "Kueue"
    stops: tuple[
        object, ...
    ] = ()  # what it keeps from being admitted, by which Kueue's verdict finds its cause
    blocking: bool = False  # it is queued work that was not judged
    about: KubeObject | None = None  # the job that it concerns, where `ref` is in another object
    cause: Hashable = None  # findings of one rule and one cause are told once
    size: Decimal = ZERO  # of those, the fix of the largest mends all
    general: bool = False  # it adds nothing where another finding points at the same field
    accepted: str = ""  # the user's reason

    @property
    def quote(self) -> str:
        return f'{self.speaker} {"says" if self.said else "would say"}: "{self.words}"' if self.words else ""

    def __str__(self) -> str:
        ending = f"Accepted: {self.accepted}" if self.accepted else self.fix
        sentences = " ".join(filter(None, (self.problem, self.quote and f"{self.quote}.", ending)))
        return f"{self.ref}: {sentences} [{self.rule}]" if self.ref else f"{sentences} [{self.rule}]"

    def as_json(self) -> dict[str, Any]:
        ref = self.ref
        file, line = ref.place if ref else (None, None)
        return {
            "rule": self.rule.value,
            "level": self.level.value,
            "file": file,
            "line": line,
            "object": ref and ref.obj.title,
            "field": ref and dotted(ref.key),
            "problem": self.problem,
            "kueue": self.words or None,
            "speaker": self.speaker,
            "observed": self.said,
            "fix": self.fix or None,
            "blocking": self.blocking,
            "accepted": self.accepted or None,
        }


failure = partial(Finding, Level.FAILURE)
warning = partial(Finding, Level.WARNING)


def failure_if(certain: object) -> Level:
    return Level.FAILURE if certain else Level.WARNING


def unchecked(
    what: str,
    why: str,
    ref: FieldRef | None = None,
    *,
    blocking: bool = False,
    stops: tuple[object, ...] = (),
) -> Finding:
    rule = RuleId.NOT_JUDGED if blocking else RuleId.NOT_CHECKED
    return Finding(Level.NOT_CHECKED, ref, what, why, rule=rule, blocking=blocking, stops=stops)


def listed(names: Iterable[str], most: int = 4) -> str:
    every = list(dict.fromkeys(names))
    shown = every if len(every) <= most else [*every[: most - 1], f"{len(every) - most + 1} more"]
    return " and ".join(filter(None, (", ".join(shown[:-1]), *shown[-1:])))
