"""What a vendor of hosted fine-tuning implements. The target's `finetune.vendor` names its entry point."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any

from harness.core.capabilities import Capability, Need, absent
from harness.core.clients.http import ApiError
from harness.core.errors import Missing, Skip
from harness.core.target import Target
from harness.core.target.finetune import FinetuneSection
from harness.finetune.training_config import Recipes, TrainingConfig

# A vendor gives a run's status in these words. Any other is taken to say nothing about its progress.
WAITING = ("QUEUED", "PENDING")
LIVE = ("RUNNING", "PAUSING")
TERMINAL = ("COMPLETED", "FAILED", "STOPPED", "PAUSED")  # to resume a paused run is to make a new one


class RunNotFound(ApiError):
    """Status 404. No text in any other reply makes one."""


class ConfigRefused(ApiError):
    """Status 400 or 422. `fields` are those that the server blames, in dotted form."""

    fields: tuple[str, ...] = ()


@dataclass(frozen=True)
class DispatchReceipt:
    """What a dispatch gave back. A run that was found by its name has only an id."""

    run_id: str
    job_id: str | None = None
    token: str | None = field(default=None, repr=False)
    usd_per_gpu_hour: float | None = None


@dataclass(frozen=True)
class RunRecord:
    """One reading of a run. `raw` is the service's own record."""

    id: str
    name: str
    status: str
    kind: str | None
    raw: dict[str, Any] = field(repr=False)
    explanation: str | None = None  # why it waits or failed, in the service's words

    def __str__(self) -> str:
        return f"run {self.id} is {self.status}" + (f": {self.explanation}" if self.explanation else "")


@dataclass(frozen=True)
class ListedCheckpoint:
    """A checkpoint as the service lists it."""

    step: int
    status: str  # READY, FAILED, or any word for one that is on its way
    url: str
    size: int | None  # in bytes

    def __str__(self) -> str:
        return f"the checkpoint of step {self.step} is {self.status}"


class TrainingApi(ABC):
    """A connection to the service. Trouble raises an ApiError."""

    log_lines: int | None = None  # how many of a component's last lines `logs` gives, if not all

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def check_access(self, team: str | None) -> None:
        """One cheap read, which raises unless this key can list the team's runs."""

    @abstractmethod
    def dispatch(self, config: TrainingConfig, name: str, team: str | None) -> DispatchReceipt:
        """Sent once. After an ApiError that is `transient`, the run may exist."""

    @abstractmethod
    def read(self, run_id: str) -> RunRecord | None:
        """None when the run is gone."""

    @abstractmethod
    def runs(self, team: str | None) -> list[RunRecord]:
        """Every run, or an error: never a part of them."""

    @abstractmethod
    def logs(self, run_id: str) -> str:
        """Of every component of the run. Empty until the service has some."""

    @abstractmethod
    def checkpoints(self, run_id: str) -> list[ListedCheckpoint]: ...

    @abstractmethod
    def delete(self, run_id: str) -> None:
        """As a run's owner does it. Raises RunNotFound if there is no such run."""

    def check_store(self, config: TrainingConfig, team: str | None) -> None:  # noqa: B027 - optional
        """Raises a Skip unless the config's `outlasting_store` exists. The harness never creates one."""

    def delete_hosted(self, run_id: str) -> None:
        """On a route that takes only full fine-tunes."""
        raise Skip(Missing.UNSUPPORTED, "This vendor deletes every kind of run alike", "Leave C43 out.")


class FinetuneVendor(ABC):
    """Building it is cheap and makes no call."""

    full_kind: str  # the kind in a full fine-tune's record
    settings_field: str  # the field of a raw record that holds the run's config
    cluster_field: str  # the one that names its cluster

    def __init__(self, target: Target, section: FinetuneSection) -> None:
        self.target, self.section = target, section

    @property
    def api_root(self) -> str:
        """The URL at which a config's route starts."""
        return self.section.url

    @abstractmethod
    def read_recipes(self) -> Recipes:
        """Reads every file that the section names. A broken one is a UsageError."""

    @abstractmethod
    def connect(self, token: str, attempts: int) -> TrainingApi: ...

    def cli_variables(self, token: str) -> dict[str, str]:
        """What the vendor's own CLI needs in its environment to act on the target's service."""
        return {self.section.token_env: token}

    def probe_cli(self) -> Capability:
        evidence = f"C45 to C49 test the contract of Prime Intellect's CLI, not {self.section.vendor}'s"
        return absent(Need.FINETUNE_CLI, evidence, "Leave them out.", Missing.UNSUPPORTED)
