"""A snapshot that a case has put where the server can load it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

from harness.core.errors import Missing, Skip
from harness.hotload.weights import Weights

SNAPSHOT = "snapshot"


@dataclass(frozen=True)
class Snapshot:
    identity: str
    previous: str | None = None  # of a delta


@dataclass(frozen=True)
class Published:
    """A snapshot that a deployment can load. `chain` holds the identities from its full root to itself, and
    `size` is in bytes.
    """

    snapshot: Snapshot
    weights: Weights
    chain: tuple[str, ...]
    size: int

    def __str__(self) -> str:
        return self.weights.label + (" as a delta" if self.snapshot.previous else "")

    def claiming(self, **changes: str) -> "Published":
        """A false claim about this snapshot, with another `identity` or another `previous` one."""
        return replace(self, snapshot=replace(self.snapshot, **changes))


class Publisher(ABC):
    """Each snapshot is named for the run, and is in the ledger before it is written."""

    @abstractmethod
    def full(self, weights: Weights, *, unfinished: bool = False) -> Published:
        """Publish whole weights. An `unfinished` snapshot lacks the file that is written last, as after an
        upload that was cut short.
        """

    @abstractmethod
    def corrupt(self, weights: Weights, *, on: Published) -> Published:
        """Publish a snapshot that has all its files, and that no server can rightly load after `on`."""

    def delta(self, weights: Weights, *, on: Published) -> Published:
        """Publish the change from `on` to these weights. It skips on a server that takes no deltas."""
        raise Skip(Missing.UNSUPPORTED, "This server takes no deltas", "Run the case on a hosted service.")
