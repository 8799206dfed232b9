"""What the harness needs from a hosted vendor: a subclass of `Service`."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any

from harness.core.target.policy import Deadline
from harness.core.target.storage import Storage
from harness.core.waiting import poll
from harness.hotload.errors import Code, Refused, tolerating
from harness.hotload.publishing import Snapshot
from harness.hotload.vendor import HotloadVendor, RequestExtras

DEPLOYMENT = "deployment"


@dataclass(frozen=True)
class HostedResource:
    """A deployment, or something that one needs first, such as a gateway. The harness chooses its id."""

    kind: str
    id: str
    name: str
    body: dict[str, Any] = field(default_factory=dict)
    gpus: float = 0


@dataclass(frozen=True)
class DeploymentState:
    """One reading of a deployment. `words` are the API's own for its status."""

    id: str
    name: str
    ready: bool
    failed: bool
    words: str
    model: str
    fewest_replicas: int
    snapshots: tuple[str, str] | None  # the bucket and prefix that it loads from, if it hot-loads
    raw: dict[str, Any]


class Phase(StrEnum):
    ACTIVE = "active"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELED = "canceled"


@dataclass(frozen=True)
class Load:
    """One hot-load. `words` are the API's own for its phase."""

    id: str
    identity: str
    phase: Phase
    words: str
    chain: tuple[str, ...]  # identities from the full root to the target
    created: datetime | None
    finished: datetime | None
    raw: dict[str, Any]


@dataclass(frozen=True)
class Replica:
    """One replica, with the identity of the snapshot that it serves."""

    name: str
    ready: bool
    identity: str
    words: str


class Service(HotloadVendor):
    """A hosted vendor's API. A call that is refused raises `Refused`."""

    kinds: tuple[str, ...] = (DEPLOYMENT,)  # in the order in which to remove them
    storage: Storage | None

    @abstractmethod
    def blueprint(self, name: Callable[[str], str], *, hot_load: bool = True) -> list[HostedResource]:
        """What to create, in order, ending with the deployment. A bad request file is a UsageError."""

    @abstractmethod
    def renamed(self, resource: HostedResource, id: str, name: str) -> HostedResource:
        """The same request under this id and name."""

    @abstractmethod
    def not_offered(self) -> str | None:
        """What the request asks for and the vendor says that it lacks."""

    @abstractmethod
    def submit(self, resource: HostedResource) -> None:
        """Send the create call, and raise its refusal as it comes."""

    @abstractmethod
    def read(self, kind: str, id: str) -> HostedResource | None:
        """None only when the server says that there is none."""

    @abstractmethod
    def resources(self, kind: str) -> list[HostedResource]:
        """Every one of this kind, over all pages."""

    @abstractmethod
    def delete(self, resource: HostedResource) -> None:
        """Start the deletion. It may be repeated."""

    @abstractmethod
    def deployment(self, id: str) -> DeploymentState:
        """Read one deployment."""

    @abstractmethod
    def deployments(self) -> list[DeploymentState]:
        """Every deployment."""

    @abstractmethod
    def rivals(self, deployment: DeploymentState) -> list[str]:
        """Other deployments that get a share of this one's requests."""

    @abstractmethod
    def endpoint(self, deployment: DeploymentState) -> str | None:
        """The origin of its OpenAI-compatible routes, once it has one."""

    @abstractmethod
    def submit_load(self, id: str, deployment: str, snapshot: Snapshot, *, reset_cache: bool) -> None:
        """Ask for a hot-load, and raise its refusal as it comes."""

    @abstractmethod
    def load(self, id: str) -> Load:
        """Read one hot-load."""

    @abstractmethod
    def loads(self, deployment: str, page_size: int | None = None) -> list[Load]:
        """Newest first, over all pages."""

    @abstractmethod
    def replicas(self, load: str, page_size: int | None = None) -> list[Replica]:
        """Those of a hot-load, over all pages."""

    def extras(self, conversation: str) -> RequestExtras:
        """As NVIDIA Dynamo takes them."""
        return RequestExtras({"nvext": {"cache_salt": conversation}}, {"X-Dynamo-Session-ID": conversation})

    def wait_usable(self, resource: HostedResource) -> None:
        """Return once what comes next in the blueprint may build on this."""

    def with_another_replica(self, deployment: HostedResource) -> HostedResource | None:
        """The same request with one more replica at the least, for `update`. None if the vendor has no way."""
        return None

    def update(self, resource: HostedResource) -> None:
        """Change a resource to this request."""
        raise NotImplementedError

    def create(self, resource: HostedResource) -> None:
        """Safe when a reply is lost: the retry is refused, and a read shows that the first try made it."""
        try:
            self.submit(resource)
        except Refused as refusal:
            # At its quota, a server may count the first try against the retry before it sees the id.
            repeated = refusal.kind in (Code.ALREADY_EXISTS, Code.RESOURCE_EXHAUSTED)
            found = self.read(resource.kind, resource.id) if repeated else None
            if found is None or found.name != resource.name:
                raise

    def start_load(self, id: str, deployment: str, snapshot: Snapshot, *, reset_cache: bool) -> Load:
        """Safe when a reply is lost, also where the retry is refused for the first try being active."""
        try:
            self.submit_load(id, deployment, snapshot, reset_cache=reset_cache)
        except Refused as refusal:
            if refusal.kind in (Code.ALREADY_EXISTS, Code.FAILED_PRECONDITION):
                with tolerating(Code.NOT_FOUND):
                    return self.load(id)
            raise
        return self.load(id)


def wait_ready(what: str, read: Callable[[], DeploymentState], deadline: Deadline) -> DeploymentState:
    return poll(
        f"{what} to be ready",
        read,
        lambda state: state.ready,
        deadline,
        terminal=lambda state: state.words if state.failed else None,
        describe=lambda state: state.words,
    )
