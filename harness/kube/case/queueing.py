"""What the harness asks of whichever operator queues work."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import ClassVar, Literal, Protocol

from harness.core.errors import Missing, Skip
from harness.core.target.cluster import ClusterSection
from harness.kube.api.discovery import Kind
from harness.kube.case.moments import Moment
from harness.kube.inspection import Inspection
from harness.kube.objects import Object
from harness.kube.operator import Offer

# Why a job is preempted: its quota's owner takes that back, or a job of its own queue outranks it.
Because = Literal["reclaim", "priority"]


@dataclass(frozen=True)
class Eviction:
    """Why a queue took a job's quota away, in its own words."""

    reason: str
    message: str


class JobQueue(Protocol):
    name: str
    unit: Mapping[str, str]  # what a pod asks for to get one accelerator
    evicts_pods: ClassVar[bool]

    def labels(self, priority: int | None = None) -> dict[str, str]:
        """What puts an object in the queue."""

    def enter(
        self, name: str, priority: int | None = None, gang: int = 1, among: Mapping[str, str] = {}
    ) -> dict[str, str]:
        """Likewise, for a job whose pods are yet to be rendered."""


class Admission(ABC):
    """One job's or pod's standing in its queue, with its history since it was first followed."""

    kind: str  # of its record
    holds_pods = False  # whether a job that is held has pods, which get no node
    evicted: Moment | None = None  # the last time
    # Its owner sets these, so that a wait tells of the whole job and ends when that has failed.
    describe_job: Callable[[], str]
    job_failed: Callable[[], str | None]

    @property
    @abstractmethod
    def record(self) -> Object | None:
        """The object that stands for it in the queue."""

    @abstractmethod
    def describe(self) -> str:
        """Its record's state, for a failure's message."""

    @abstractmethod
    def happened(self, kind: str) -> Object | None:
        """The first time since the case last looked that its record gained this condition."""

    @abstractmethod
    def wait_admitted(self) -> None:
        """Returns once its queue has given it quota."""

    @abstractmethod
    def wait_over_quota(self, ran: Callable[[], str | None]) -> str:
        """The queue's words, once it finds no quota for it. `ran` says if it went ahead all the same."""

    def wait_evicted(self, kind: str, extra_seconds: float, because: Because | None) -> Eviction:
        """Returns once the quota is also seen released."""
        raise Skip(Missing.UNSUPPORTED, f"Nothing is preempted from a {self.kind}", "Use another scheduler.")

    def wait_given_up(self) -> None:
        """For a job that will never run: returns once it has given its quota back, or can get none."""
        raise Skip(Missing.UNSUPPORTED, f"A {self.kind} does not end with its job", "Use another scheduler.")

    def set_active(self, active: bool) -> None:
        raise Skip(Missing.UNSUPPORTED, f"A {self.kind} cannot suspend its job", "Use another scheduler.")

    def withdraw(self) -> None:  # noqa: B027 - most records go with their job
        """Its job has been deleted."""


class Queueing:
    """As it is where nothing queues."""

    own_kinds: frozenset[str] = frozenset()  # what it creates unasked, to put work in a queue

    def for_pod(self, name: str, pod: Object) -> Object:
        """A pod of the job `name`, as it is rendered, with what its queue asks of it."""
        return pod

    def routed(self, manifest: Object, *, patient: bool = True) -> Object:
        """Work that is about to be created, in a queue if it must be in one, and never in anybody else's."""
        return manifest

    def admission_of(self, obj: Object) -> Admission | None:
        """How a job or a pod that has been created is followed. None if it is in no queue."""
        return None


class AllQueueing:
    """The target's scheduler, and then whatever else on the cluster may take work."""

    def __init__(self) -> None:
        self.parts: list[Queueing] = []

    @property
    def own_kinds(self) -> set[str]:
        return {kind for part in self.parts for kind in part.own_kinds}

    def for_pod(self, name: str, pod: Object) -> Object:
        for part in self.parts:
            pod = part.for_pod(name, pod)
        return pod

    def routed(self, manifest: Object, *, patient: bool = True) -> Object:
        for part in self.parts:
            manifest = part.routed(manifest, patient=patient)
        return manifest

    def admission_of(self, obj: Object) -> Admission | None:
        return next(filter(None, (part.admission_of(obj) for part in self.parts)), None)


# Whether the queueing operator can hold a kind back, as far as its settings show.
CAN_QUEUE: Offer[Callable[[Inspection, Kind], bool]] = Offer()
LENT_QUEUE_LABELS: Offer[Callable[[ClusterSection], dict[str, str]]] = Offer()


def lent_queue_labels(settings: ClusterSection) -> dict[str, str]:
    """What puts a pod in the queue that the target lends, if it lends one."""
    return {key: value for read in LENT_QUEUE_LABELS.given() for key, value in read(settings).items()}
