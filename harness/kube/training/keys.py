"""The target's keys for the cases on resuming and on recovery."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from harness.core.target.fields import Seconds, Section, Text, Url, parse_duration
from harness.core.target.storage import Storage


class ResumeTests(Section):
    two_nodes: bool = Field(False, description="Lets C27, which holds two accelerators, join a run")
    storage: Storage | None = Field(None, description="A bucket for C28's checkpoints")
    pod_endpoint: Url | None = Field(
        None, description="The bucket's endpoint as pods reach it, if that differs"
    )


class DisposableNodes(Section):
    selector: dict[str, Text] = Field(min_length=1, description="The labels of nodes that may be cordoned")
    stop_command: list[Text] | None = Field(
        None, min_length=1, description="Powers off the node `{node}` with no shutdown, for C83"
    )
    start_command: list[Text] | None = Field(
        None, min_length=1, description="Powers it on. It must succeed for a node that is on already"
    )

    @model_validator(mode="after")
    def _can_start_what_it_stops(self) -> Self:
        if self.stop_command and not self.start_command:
            raise ValueError("stop_command needs start_command, so that the node is always put back")
        for key in ("stop_command", "start_command"):
            if (words := getattr(self, key)) and not any("{node}" in word for word in words):
                raise ValueError(f'{key} must hold "{{node}}", in quotes, where the node\'s name goes')
        return self


class Goodput(Section):
    accelerators: int = Field(ge=1, le=10**7, description="The size of the job to project for")
    checkpoint_every: Seconds = Field(description="How long it trains between two checkpoints")
    hours_between_failures: float | None = Field(
        None,
        gt=0,
        le=10**9,
        description="Of the whole job. Default: 7.9 for 1,024 accelerators, scaled by size",
    )
    save_takes: Seconds = Field(30, description="How long a save holds up its training")
    restore_takes: Annotated[float, BeforeValidator(parse_duration)] = Field(
        0, ge=0, description="What it needs to load and warm up, beyond the time that a case measures"
    )


class Recovery(Section):
    own_job: bool = Field(False, description="Lets C85, which interrupts `own_runtime`, join a run")
    nodes: DisposableNodes | None = Field(None, description="Lets C82 cordon a node, and C83 stop one")
    goodput: Goodput | None = Field(None, description="The job for which the report projects goodput")


def _flag_or_keys(given: Any) -> Any:
    return ({} if given else None) if isinstance(given, bool) else given


class ResumeKeys(Section):
    resume: ResumeTests = Field(default_factory=ResumeTests.model_construct)
    recovery: Annotated[Recovery | None, BeforeValidator(_flag_or_keys)] = Field(
        None, description="Lets C80 to C82 and C84 join a run. `true` will do"
    )
