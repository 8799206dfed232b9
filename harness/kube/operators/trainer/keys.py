"""The target's keys for the user's own training."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from harness.core.target.fields import ExistingPath, Name, Seconds, Section, Text


def _groups(least: int, most: int, meaning: str) -> AfterValidator:
    def check(pattern: str) -> str:
        try:
            groups = re.compile(pattern).groups
        except re.error as error:
            raise ValueError(f"is not a regular expression: {error}") from None
        forgotten = not groups and re.search(r"\\d|\[0-9\]", pattern)
        if not least <= groups <= most or forgotten:
            raise ValueError(f"has {groups} groups. Put brackets around {meaning}")
        return pattern

    return AfterValidator(check)


_STEP = r"the step, as in (\d+)"
StepPattern = Annotated[str, _groups(1, 99, _STEP)]


class OwnRuntime(Section):
    name: Name | None = Field(None, description="Your own runtime, for C21 and C85")
    kind: Literal["TrainingRuntime", "ClusterTrainingRuntime"] = Field(
        "ClusterTrainingRuntime", description="A TrainingRuntime must be in `namespace`"
    )
    image: str | None = Field(
        None, description="Your image: in the place of a runtime, or of the runtime's own"
    )
    manifest: ExistingPath | None = Field(
        None, description="A file with your job, of any job kind. It takes the place of `name`"
    )
    nodes: int | None = Field(
        None,
        ge=1,
        le=1024,
        description="How many to run it on. Default: one, and in C85 two for a distributed job",
    )
    command: list[Text] | None = Field(
        None, min_length=1, description="What starts your training. Default: the runtime's or the image's"
    )
    resources: dict[str, Text] = Field(
        {}, description="The trainer's requests and limits, over the runtime's. Default: one accelerator"
    )
    checkpoint_dir: str = Field(
        pattern="^/", description="Where it keeps checkpoints; C21 mounts a claim there"
    )
    writable: list[str] = Field(
        [], description="Volumes that your script may write to. Any other that outlives the pod is read-only"
    )
    checkpoint_pattern: Annotated[str, _groups(0, 99, _STEP)] = Field(
        r"checkpoint-(\d+)/trainer_state\.json",
        description=(
            "Matches the file that is written last in a checkpoint; the group is the step. With no group "
            "it is one file that is written over"
        ),
    )
    step_pattern: StepPattern = Field(
        r"(?i)step\W{1,4}(\d+)", description="Finds the step inside that one file, if it is text"
    )
    saved_pattern: StepPattern | None = Field(
        None, description="If that one file is not text: the log line after each save; the group is the step"
    )
    resumed_pattern: StepPattern = Field(
        r"(?i)resum\w+ from .*?checkpoint-(\d+)",
        description="Matches the log line that says where training resumed, if there is one; the group is the step",
    )
    state_pattern: (
        Annotated[str, _groups(1, 2, r"the step and the state, as in step=(\d+) loss=(\S+)")] | None
    ) = Field(
        None,
        description=(
            "Matches a log line with a step and then a loss or a digest, to compare with an uninterrupted "
            "run's"
        ),
    )
    state_tolerance: float = Field(
        0, ge=0, description="How far two losses may differ, as a share of the larger"
    )
    patience: Seconds = Field(180, description="How long C21 lets it train for its step to gain a digit")

    @model_validator(mode="after")
    def _names_something(self) -> Self:
        if not (self.name or self.image or self.manifest):
            raise ValueError("needs name (a runtime of yours), manifest, or image and command")
        return self


class TrainerKeys(Section):
    own_runtime: OwnRuntime | None = None
