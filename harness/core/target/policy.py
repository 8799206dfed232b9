"""The target's policy: profiles, limits, waivers, spending and deadlines."""

from dataclasses import dataclass
from datetime import date
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from harness.core.target.cluster import ClusterTimeouts
from harness.core.target.fields import Seconds, Section
from harness.core.target.finetune import FinetuneTimeouts
from harness.core.target.hotload import HotloadTimeouts
from harness.core.target.provider import ProviderTimeouts

CaseId = Annotated[
    str, AfterValidator(lambda text: text.split("[")[0].upper() + "".join(text.partition("[")[1:]))
]


class Profile(Section):
    required: list[str] = Field(
        [], description="Ids, ranges or areas that must pass; a skip fails the profile"
    )
    optional: list[str] = Field([], description="Those that may skip, which makes the profile partial")


class Limit(Section):
    max: float | None = Field(None, description="The case fails if the metric is above this")
    min: float | None = Field(None, description="The case fails if the metric is below this")

    @model_validator(mode="after")
    def _has_a_bound(self) -> Self:
        if self.max is None and self.min is None:
            raise ValueError("needs max or min")
        return self


class Waiver(Section):
    case: CaseId = Field(description="The case's id, with or without a variant")
    step: str = Field(min_length=1, description="The exact name of the step whose failure is waived")
    symptom: str | None = Field(None, description="Text that the failure's reason must hold")
    reason: str = Field(min_length=1, description="Why this failure is accepted")
    link: str | None = Field(None, description="The upstream report or ticket")
    expiry: date | None = Field(None, description="The last day on which the waiver applies, as 2030-01-31")


class Spending(Section):
    max_usd: float | None = Field(None, gt=0, description="The most that one run may cost, in dollars")
    max_gpu_hours: float | None = Field(None, gt=0, description="The most GPU-hours that one run may use")

    @model_validator(mode="after")
    def _has_a_cap(self) -> Self:
        if self.max_usd is None and self.max_gpu_hours is None:
            raise ValueError("needs max_usd or max_gpu_hours")
        return self


class Timeouts(Section):
    scale: float = Field(1, gt=0, description="Multiplies every deadline, for a slow platform")
    request: Seconds = Field(30, description="One API call")
    expiry: Seconds = Field(4 * 3600, description="After this, `sweep` may remove a leftover by name alone")
    cluster: ClusterTimeouts = Field(default_factory=lambda: ClusterTimeouts.model_construct())
    hotload: HotloadTimeouts = Field(default_factory=lambda: HotloadTimeouts.model_construct())
    finetune: FinetuneTimeouts = Field(default_factory=lambda: FinetuneTimeouts.model_construct())
    provider: ProviderTimeouts = Field(default_factory=lambda: ProviderTimeouts.model_construct())


@dataclass(frozen=True)
class Deadline:
    """A span of time that knows which key of the target sets it, so that a failure can say so."""

    key: str
    seconds: float

    def __str__(self) -> str:
        return f"{self.seconds:g} s (timeouts.{self.key})"
