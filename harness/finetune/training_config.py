"""A run's config, and the set of them that the API cases dispatch."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from harness.core.target.finetune import FinetuneSection
from harness.finetune.leaks import marker


@dataclass(frozen=True)
class TrainingConfig(ABC):
    settings: dict[str, Any]  # what must reach the trainer
    secrets: dict[str, str] = field(default_factory=dict, repr=False)
    # The `outlasting_store` that the user's file names, where it has been left out.
    omitted_store: str | None = field(default=None, kw_only=True)

    @property
    @abstractmethod
    def full(self) -> bool:
        """Whether it is a full fine-tune, with GPUs of its own."""

    @property
    @abstractmethod
    def gpus(self) -> int:
        """What the spending cap counts."""

    @property
    @abstractmethod
    def route(self) -> str:
        """The path that dispatches it."""

    @abstractmethod
    def request(self, name: str, team: str | None) -> dict[str, Any]:
        """The body of the dispatch. `name` replaces the file's: it is how a run is known as ours."""

    @property
    def secrets_for_pods(self) -> dict[str, str]:
        return {name: value for name, value in self.secrets.items() if value}

    @property
    def last_checkpoint(self) -> int | None:
        """The least step of the checkpoint that the service must list after the run, if it must list one."""
        return None

    @property
    def outlasting_store(self) -> str | None:
        """A store of the user's in which the run's output stays after its delete."""
        return None


class Recipes:
    """A vendor's subclass fills these in from the target's files and its own defaults."""

    short: TrainingConfig  # finishes quickly
    saving: TrainingConfig  # the same, with a checkpoint at its end
    long: TrainingConfig  # is still live when its case deletes it
    crashing: TrainingConfig  # is accepted, and crashes
    unusual: TrainingConfig  # has `unknown_keys`, and is long only if its pods are to be read
    unknown_keys: dict[str, Any]  # valid, though no backend knows them
    lora: TrainingConfig  # needed only where `finetune.lora` is true

    def __init__(self, section: FinetuneSection) -> None:
        self._section = section

    def with_secrets(self) -> TrainingConfig:
        """The short run, with a made-up Hugging Face token unless its env files give a real one."""
        return replace(self.short, secrets={"HF_TOKEN": marker()} | self.short.secrets)

    def of_case(self, case_id: str) -> list[tuple[TrainingConfig, str | None]]:
        """What a case of the catalog dispatches, each with its team."""
        team, cordoned = self._section.team, self._section.cordoned_team
        plans: dict[str, Callable[[], list[tuple[TrainingConfig, str | None]]]] = {
            "C40": lambda: [(self.long, team)],
            "C41": lambda: [(self.saving, team), (self.crashing, team)],
            "C42": lambda: [(self.unusual, team)],
            "C43": lambda: [(self.lora, team)] if self._section.lora else [],
            "C44": lambda: [(self.with_secrets(), team), *([(self.short, cordoned)] if cordoned else [])],
        }
        return plans.get(case_id, list)()
