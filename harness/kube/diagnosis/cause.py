"""What a diagnosis is made of, and how an operator adds its own causes."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from enum import StrEnum

from harness.core import registry
from harness.kube.diagnosis.work import JobName, Work
from harness.kube.inventory.amounts import is_device, spelled
from harness.kube.inventory.objects import GroupKind, KubeObject
from harness.kube.state.state import State

# A group of its own, and no field of `Operator`, so that a run that passes imports none of this.
ENTRY_POINTS = "mlconform.causes"
MOST_HOLDERS = 10


class Outlook(StrEnum):
    """What becomes of a job if nobody acts, the worst first."""

    NEVER = "never"
    UNKNOWN = "unknown"
    WAITING = "waiting"
    STARTING = "starting"
    RUNNING = "running"
    IDLE = "idle"
    ENDED = "ended"

    @property
    def rank(self) -> int:
        return list(Outlook).index(self)


@dataclass(frozen=True)
class Holder:
    """A job that holds quota or room. `place` is its queue or its node."""

    job: JobName
    place: str
    amounts: Mapping[str, Decimal]
    seconds: float | None = None
    priority: int | None = None


@dataclass(frozen=True)
class Cause:
    """`says` completes a sentence that begins with the job's name. `words` are the platform's own."""

    id: str
    outlook: Outlook
    says: str
    remedy: str = ""
    words: Sequence[str] = ()
    holders: Sequence[Holder] = field(default=())


@dataclass(frozen=True)
class Causes:
    """What one operator knows of why work waits. Register it in the entry-point group `mlconform.causes`.

    `find` gives every cause that it sees for a job, and the worst of all operators' is reported. If it asks the
    state for something that cannot be read, the user is told so.
    """

    find: Callable[[Work], Iterable[Cause]]
    gates: Collection[str] = ()  # the scheduling gates that `find` accounts for
    reads: Sequence[GroupKind] = ()  # what it looks up, which `export` then includes
    idle: Callable[[Work], Iterable[Holder]] = lambda work: ()  # the quota that a job holds and does not use
    holds: Callable[[KubeObject], bool] = lambda pod: False  # whether `find` accounts for a pod with no node
    # In a namespace or in all, what stands for jobs that wait and have neither a pod nor a Workload.
    podless: Callable[[State, str], Iterable[KubeObject]] = lambda state, namespace: ()


def installed() -> list[Causes]:
    return list(registry.load_all(ENTRY_POINTS).values())


def worst(causes: Iterable[Cause]) -> Cause | None:
    """Of equals, the first."""
    return min(causes, key=lambda cause: cause.outlook.rank, default=None)


def say_amounts(amounts: Mapping[str, Decimal]) -> str:
    """The accelerators alone, if there are any."""
    shown = [name for name in amounts if is_device(name) and amounts[name]] or sorted(amounts)
    return ", ".join(f"{spelled(amounts[name], name)} {name}" for name in shown) or "nothing"


def say_seconds(seconds: float) -> str:
    for size, unit in ((86400, "days"), (3600, "h"), (60, "min")):
        if seconds >= 2 * size:
            return f"{seconds // size:.0f} {unit}"
    return f"{max(seconds, 0):.0f} s"


def say_some(names: Iterable[str], most: int = 3) -> str:
    every = list(dict.fromkeys(names))
    if len(every) > most:
        return f"{', '.join(every[:most])} and {len(every) - most} more"
    return " and ".join(filter(None, [", ".join(every[:-1]), *every[-1:]]))
