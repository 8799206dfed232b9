"""The `hotload` fixture: everything that one case does to a server whose weights it swaps."""

from abc import ABC, abstractmethod

from harness.core.run import CaseRun
from harness.core.timeline import not_checked
from harness.hotload.answers.traffic import Traffic
from harness.hotload.deployment import Deployment
from harness.hotload.publishing import Publisher
from harness.hotload.weights import Weights


class Hotload(ABC):
    """With the need `hotload_control_plane`, a case gets the subclass `HostedHotload`."""

    takes_deltas: bool

    def __init__(self, case_run: CaseRun) -> None:
        self._case = case_run

    @property
    @abstractmethod
    def weights(self) -> tuple[Weights, Weights]:
        """A and B. Two that answer alike are an error here, before anything is created."""

    @property
    @abstractmethod
    def publish(self) -> Publisher: ...

    @abstractmethod
    def deployment(self) -> Deployment:
        """One that hot-loads and is ready: the target's disposable one, else a new one."""

    def has_deltas_for(self, check: str) -> bool:
        """If not, the report lists `check` as left out."""
        if not self.takes_deltas:
            not_checked(check, "This server takes no deltas.")
        return self.takes_deltas

    def traffic(self, deployment: Deployment) -> Traffic:
        return Traffic(deployment, self._case.target.deadline("hotload.load"))
