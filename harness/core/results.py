"""What is known about one case once it has run. These are the `cases` of `report.json`."""

from datetime import date
from enum import StrEnum
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue

Metric = bool | int | float | str


class Verdict(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    SKIP = "skip"
    ERROR = "error"
    KNOWN = "known"


class ReportPart(BaseModel):
    model_config = ConfigDict(defer_build=True)


class Step(ReportPart):
    name: str
    at: float = Field(description="Seconds from the start of the case")
    seconds: float = 0
    ok: bool = True


class Event(ReportPart):
    """Something that the platform did. `begin` and `end` bound a stretch of activity in their lane."""

    at: float = Field(description="Seconds from the start of the case")
    lane: str
    text: str
    kind: Literal["mark", "begin", "end", "checkpoint", "gap"] = "mark"


class NotChecked(ReportPart):
    check: str
    reason: str
    blocking: bool = Field(False, description="Queued work that was not judged: the exit code is 3")


class MetricLabel(ReportPart):
    label: str
    unit: str = Field("", description="Such as s, B, USD or GB/s; `count` and `text` are not printed")


class Bounds(ReportPart):
    min: float | None = None
    max: float | None = None

    def hold(self, value: float) -> bool:
        return (self.min is None or value >= self.min) and (self.max is None or value <= self.max)


class WaiverTerms(ReportPart):
    case: str
    step: str
    symptom: str | None = None
    reason: str
    link: str | None = None
    expiry: date | None = Field(None, description="The last day on which it applies")


class CaseResult(ReportPart):
    id: str = Field(description="With the variant, if any: C52[runpod]")
    title: str
    area: str = ""
    summary: str = ""
    for_each: str | None = Field(None, description="The platform's list that its variant is from: `nodes`")
    scenario: str = Field("", description="Its case's id, without a variant: C12")
    kind: str | None = Field(None, description="The job kind or serving kind that it ran on: `rayjob`")
    for_each_kind: str | None = Field(
        None, description="`job` or `serving`, if its scenario runs once for each kind of that family"
    )
    repeat: int = 1
    verdict: Verdict
    reason: str = Field("", description="Why the case did not pass, in words")
    reason_code: str | None = Field(None, description="The type of a skip, an error or a failure")
    failed_step: str | None = None
    expected: str | None = None
    observed: str | None = None
    waiver_link: str | None = None
    seconds: float = 0
    steps: list[Step] = []
    events: list[Event] = []
    metrics: dict[str, Metric] = {}
    not_checked: list[NotChecked] = []
    evidence: list[str] = Field([], description="Files, relative to the report")
    warnings: list[str] = []
    labels: dict[str, MetricLabel] = Field({}, description="Each metric's label and unit")
    limits: dict[str, Bounds] = Field({}, description="The target's limits on this result, by metric")
    data: dict[str, JsonValue] = Field({}, description="What the case kept for a section of the report")
    stand_ins: list[str] = Field([], description="Those of the target's stand-ins that the case used")
    waiver: WaiverTerms | None = Field(None, description="The waiver that made the verdict `known`")
    upstream_fault: WaiverTerms | None = Field(
        None, description="The known fault that the failure matches, as the waiver that would accept it"
    )
    unwritten: list[str] = Field([], description="What the runner could not write to its own disk")
    earlier_tries: list["CaseResult"] = Field([], description="Before this one, oldest first")
    flaky: bool = Field(False, description="It passed only on a retry")
    from_run: str | None = Field(None, description="The run that gave this result, if not this report's")

    @property
    def case_id(self) -> str:
        return self.id.partition("[")[0]

    @property
    def names(self) -> set[str]:
        """Every id that names it. `C12[trainjob]` names the result `C12` alone, and `C12` its variants too."""
        return {self.id, self.case_id, *([f"{self.case_id}[{self.kind}]"] if self.for_each_kind else [])}
