"""What is known about one case once it has run. These are the `cases` of `report.json`."""

from enum import StrEnum
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

Metric = bool | int | float | str


class Verdict(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    SKIP = "skip"
    ERROR = "error"
    KNOWN = "known"


class Record(BaseModel):
    model_config = ConfigDict(defer_build=True)


class Step(Record):
    name: str
    at: float = Field(description="Seconds from the start of the case")
    seconds: float = 0
    ok: bool = True


class Event(Record):
    """Something that the platform did. `begin` and `end` bound a stretch of activity in their lane."""

    at: float = Field(description="Seconds from the start of the case")
    lane: str
    text: str
    kind: Literal["mark", "begin", "end", "checkpoint", "gap"] = "mark"


class NotChecked(Record):
    check: str
    reason: str


class CaseResult(Record):
    id: str = Field(description="With the variant, if any: C52[runpod]")
    title: str
    area: str = ""
    summary: str = ""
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

    @property
    def case_id(self) -> str:
        return self.id.partition("[")[0]
