"""The `hotload` fixture: everything that one case does to a server whose weights it swaps."""

from abc import ABC, abstractmethod
from collections.abc import Callable

from harness.core.run import CaseRun
from harness.core.timeline import not_checked
from harness.hotload.answers.traffic import Traffic
from harness.hotload.deployment import Deployment
from harness.hotload.publishing import Publisher
from harness.hotload.weights import Weights


class Hotload(ABC):
    """A server whose weights a case swaps. What the case creates is removed afterwards, and a server of the
    user's own is put back.

    With the need `hotload_control_plane`, a case gets the subclass `HostedHotload`.
    """

    takes_deltas: bool

    def __init__(self, case_run: CaseRun, read_weights: Callable[[], tuple[Weights, Weights]]) -> None:
        self._case = case_run
        self._read_weights = read_weights

    @property
    def weights(self) -> tuple[Weights, Weights]:
        """A and B. Two that answer alike are an error here, before anything is created."""
        return self._read_weights()

    @property
    @abstractmethod
    def publish(self) -> Publisher:
        """Puts snapshots where the server can load them."""

    @abstractmethod
    def deployment(self) -> Deployment:
        """A deployment that hot-loads and is ready: the target's disposable one, else a new one."""

    def has_deltas_for(self, check: str) -> bool:
        """Whether the server takes deltas. If not, the report lists `check` as not checked."""
        if not self.takes_deltas:
            not_checked(check, "This server takes no deltas.")
        return self.takes_deltas

    def traffic(self, deployment: Deployment) -> Traffic:
        """Steady requests to a deployment, for as long as a `with` block lasts."""
        return Traffic(deployment, self._case.target.deadline("hotload.load"))
