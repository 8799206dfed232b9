"""What the cases ask of a GPU provider."""

import json
from collections.abc import Callable, Collection, Sequence
from dataclasses import asdict, dataclass, field
from datetime import date
from enum import StrEnum
from typing import Any, Protocol, runtime_checkable

from harness.provider.interface.spec import JobSpec, ServeSpec


@dataclass(frozen=True)
class GpuClass:
    """A kind of GPU that a provider rents, under the provider's own name for it."""

    name: str
    memory_gb: float


@dataclass(frozen=True)
class Rate:
    """The price of one GPU. `static_as_of` is set where it comes from a table and not from the provider."""

    usd_per_hour: float
    static_as_of: date | None = None

    def __str__(self) -> str:
        source = f"static, as of {self.static_as_of}" if self.static_as_of else "live"
        return f"${self.usd_per_hour:.2f}/h ({source})"


@dataclass(frozen=True)
class Resource:
    """Something that bills or holds quota: an endpoint, an instance."""

    id: str
    name: str


@dataclass(frozen=True)
class Handle:
    """All that another process needs to reach a job. It holds no secret."""

    provider: str
    resource_id: str = ""
    resource_name: str = ""
    job_id: str = ""
    machine_id: str = ""
    usd_per_hour: float = 0  # where the price is known only once rented

    def to_json(self) -> str:
        """The handle as text, to save."""
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> "Handle":
        """The handle that `to_json` saved."""
        return cls(**json.loads(text))


class State(StrEnum):
    """Where a job stands. `THROTTLED` is queued with no GPU free, `UNHEALTHY` is queued with workers that
    crash, and `ENDED` is cancelled, timed out, expired or deleted.
    """

    QUEUED = "queued"
    THROTTLED = "throttled"
    UNHEALTHY = "unhealthy"
    RUNNING = "running"
    COMPLETED = "completed"
    FAILED = "failed"
    ENDED = "ended"


@dataclass(frozen=True)
class Status:
    """One reading of a job: its state, the provider's own `words` for it, and its `output` once it has
    completed.
    """

    state: State
    words: str
    output: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Heartbeat:
    """What a job last wrote of its progress. `execution` differs each time that a worker begins the job."""

    execution: str
    beat: int
    step: int
    loss: float
    phase: str


@dataclass(frozen=True)
class JobProgress:
    state: State
    words: str
    heartbeat: Heartbeat | None


class Cause(StrEnum):
    """Why a job did not complete. `POLL_ERROR` says only that it could not be followed."""

    JOB_FAILED = "job_failed"
    JOB_PREEMPTED = "job_preempted"
    STALLED = "stalled"
    POLL_ERROR = "poll_error"


@dataclass(frozen=True)
class PollResult:
    """How a job ended. `failure` is None if it completed. For a stall, `limit` is the key under `timeouts`
    that it overran.
    """

    failure: Cause | None
    detail: str
    output: dict[str, Any] = field(default_factory=dict)
    limit: str = ""


OnHandle = Callable[[Handle], None]
OnProgress = Callable[[JobProgress], None]


class Provider(Protocol):
    """The contract of a GPU provider.

    An exception from a callback passes through and leaves the job as it is: that is how a client detaches. A
    refused key raises Inconclusive with the code `credentials`, from every method that makes a call.
    """

    def is_configured(self) -> bool:
        """Whether every credential is set."""

    def preflight(self) -> list[str]:
        """The variables that are missing. It makes no call."""

    def gpu_classes(self) -> list[GpuClass]:
        """Those on offer now, or those of a dated table while pricing is down."""

    def hourly_rate(self, gpu: str) -> Rate:
        """Live, or from a dated table while pricing is down."""

    def submit_run(
        self,
        spec: JobSpec,
        *,
        on_handle: OnHandle,
        on_progress: OnProgress,
        attempt: int = 0,
        offers: Sequence[str] = (),
        exclude_machine_ids: Collection[str] = (),
    ) -> PollResult:
        """Rent a resource named `spec.resource_name(attempt)`, start the job, call `on_handle`, then poll.

        A market rents only from `offers`, if any are given, and never an excluded machine.
        """

    def poll(self, handle: Handle, spec: JobSpec, *, on_progress: OnProgress) -> PollResult:
        """Follow a job to its end, under `spec.limits`. It never submits."""

    def cancel(self, handle: Handle) -> None:
        """End the job and keep the resource. It may be repeated."""

    def destroy(self, handle: Handle) -> None:
        """Delete the resource, and return once a successful read lacks it. It may be repeated."""

    def gc(self, name: str, *, dry_run: bool = False) -> list[Resource]:
        """Destroy what is called `name` or `name-...`, and say what that was."""

    def sweep_orphans(
        self, active_runs: Collection[str], *, within: str = "", dry_run: bool = False
    ) -> list[Resource]:
        """Destroy what the harness named for any run but these, and say what that was.

        Only names that start with `within` count, and they are judged by what follows it.
        """


@dataclass(frozen=True)
class Workers:
    running: int
    starting: int
    throttled: int = 0  # waiting, unbilled, for a GPU to be free
    idle: int = 0  # listed with no job, and said not to be billed


@runtime_checkable
class ScalesToZero(Protocol):
    def workers(self, handle: Handle) -> Workers: ...

    def enqueue(self, handle: Handle, spec: JobSpec) -> Handle:
        """Give an existing resource another job."""


@runtime_checkable
class Serves(Protocol):
    def serve(self, spec: ServeSpec) -> Handle:
        """Rent a resource named `spec.name` that serves the base model and the adapter."""

    def openai_url(self, handle: Handle) -> str:
        """The base URL, which takes the provider's API key."""


@runtime_checkable
class NamesCards(Protocol):
    def cards(self, handle: Handle, gpu: str) -> list[GpuClass]:
        """The cards, by model, any of which this resource was advertised to have."""


@dataclass(frozen=True)
class PostedBill:
    usd: float
    gpu_usd: float  # the part of it that is for GPU time
    gpu_usd_per_hour: float | None = None  # where the bill states its rate
    rounding: float = 0  # the most that rounding may have added to a figure


@runtime_checkable
class PostsBills(Protocol):
    def bill(self, handle: Handle) -> PostedBill | None:
        """What has been charged for a resource, also once it is gone. None until GPU time is posted."""


@runtime_checkable
class HasWorkerQuota(Protocol):
    def free_workers(self) -> int:
        """How many more resources the account has room for. Cases take turns to stay within it."""


@runtime_checkable
class Previews(Protocol):
    def preview(self, spec: JobSpec | ServeSpec) -> list[tuple[str, dict[str, Any]]]:
        """Each call that would create something, with its body."""
