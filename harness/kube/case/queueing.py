"""What the harness asks of whichever operator queues work."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

from harness.core.target.cluster import ClusterSection
from harness.kube.api.discovery import Kind
from harness.kube.case.moments import Moment
from harness.kube.inspection import Inspection
from harness.kube.objects import Object
from harness.kube.operator import Offer


@dataclass(frozen=True)
class Eviction:
    """Why a queue took a job's quota away, in its own words."""

    reason: str
    message: str


class JobQueue(Protocol):
    name: str
    unit: Mapping[str, str]  # what a pod asks for to get one accelerator

    def labels(self, priority: int | None = None) -> dict[str, str]:
        """What puts an object in the queue."""


class Admission(ABC):
    """One job's or pod's standing in its queue, with its history since it was first followed."""

    kind: str  # of its record
    evicted: Moment | None = None  # the last time
    # Its owner sets these, so that a wait tells of the whole job and ends when that has failed.
    describe_job: Callable[[], str]
    job_failed: Callable[[], str | None]

    @property
    @abstractmethod
    def record(self) -> Object | None:
        """The object that stands for it in the queue."""

    @abstractmethod
    def describe(self) -> str: ...

    @abstractmethod
    def happened(self, kind: str) -> Object | None:
        """The first time since the case last looked that its record gained this condition."""

    @abstractmethod
    def wait_admitted(self) -> None: ...

    @abstractmethod
    def wait_over_quota(self, ran: Callable[[], str | None]) -> str:
        """The queue's words, once it finds no quota for it. `ran` says if it went ahead all the same."""

    @abstractmethod
    def wait_evicted(self, kind: str, extra_seconds: float, because: str | None) -> Eviction:
        """Returns once the quota is also seen released."""

    @abstractmethod
    def wait_given_up(self) -> None:
        """For a job that will never run: returns once it has given its quota back, or can get none."""

    @abstractmethod
    def set_active(self, active: bool) -> None: ...


class Queueing:
    """As it is where nothing queues."""

    own_kinds: frozenset[str] = frozenset()  # what it creates unasked, to put work in a queue

    def routed(self, manifest: Object, *, patient: bool = True) -> Object:
        """Work that is about to be created, in a queue if it must be in one, and never in anybody else's."""
        return manifest

    def admission_of(self, obj: Object) -> Admission | None:
        """None if the object is in no queue."""
        return None


# Whether the queueing operator can hold a kind back, as far as its settings show.
CAN_QUEUE: Offer[Callable[[Inspection, Kind], bool]] = Offer()
LENT_QUEUE_LABELS: Offer[Callable[[ClusterSection], dict[str, str]]] = Offer()


def lent_queue_labels(settings: ClusterSection) -> dict[str, str]:
    """What puts a pod in the queue that the target lends, if it lends one."""
    return {key: value for read in LENT_QUEUE_LABELS.given() for key, value in read(settings).items()}
