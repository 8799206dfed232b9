"""`report.json`: everything that is known about a run. Every view is drawn from this alone."""

from datetime import UTC, datetime
from typing import Literal

from pydantic import Field, JsonValue, field_validator

from harness.core.capabilities import Capability
from harness.core.results import Bounds, CaseResult, Metric, MetricLabel, ReportPart, WaiverTerms

FORMAT_VERSION = 1


class TargetInfo(ReportPart):
    name: str
    lab: bool = Field(False, description="The run tested the local lab, not anybody's platform")
    identity: dict[str, str] = Field({}, description="The servers under test")
    versions: dict[str, str] = {}
    stand_ins: dict[str, str] = Field({}, description="Parts that were not the real thing")
    notes: list[str] = []


class ProfileResult(ReportPart):
    name: str
    required: list[str] = Field(description="Case ids")
    optional: list[str] = []
    verdict: Literal["success", "partial", "failure"] = "failure"
    reasons: list[str] = []


class RequirementResult(ReportPart):
    """A Kubernetes AI conformance requirement, as far as the run shows it. Only the CNCF certifies."""

    id: str
    version: str = Field(description="The release of the checklist that has this id")
    level: Literal["MUST", "SHOULD"]
    title: str
    verdict: Literal["met", "not met", "not shown"] = Field(
        "not shown", description="`met` takes a pass of every one of its cases, with nothing left unchecked"
    )
    reasons: list[str] = Field([], description="Why it is not `met`")
    cases: list[str] = Field(description="Ids of the cases in this report that bear on it")
    tested: str = Field(description="The part of the requirement that those cases exercise")
    not_tested: str = Field(description="The part that they leave open, even when they pass")


class LeftBehind(ReportPart):
    kind: str
    name: str
    scope: str
    reason: str

    @property
    def is_unknown(self) -> bool:
        return self.kind == "unknown"


def unknown_leftovers(run_id: str, target: str, why: str = "The run did not finish") -> list[LeftBehind]:
    """An empty list would say that nothing is left."""
    reason = f"{why}, so what it left is not known. `mlconform sweep` lists it."
    return [LeftBehind(kind="unknown", name=f"things of run {run_id}", scope=target, reason=reason)]


PromiseState = Literal["kept", "broken", "not measured", "not selected"]
WaiverState = Literal["applied", "not needed", "did not match", "expired", "not selected"]


class LabelledLimit(MetricLabel, Bounds):
    pass


class Promise(LabelledLimit):
    """A limit on one result's metric or, with no case, a declared capability."""

    case: str | None = None
    name: str = Field(description="Of the metric or the capability")
    measured: Metric | None = None
    state: PromiseState


class WaiverOutcome(ReportPart):
    terms: WaiverTerms
    state: WaiverState = "not selected"


class Contract(ReportPart):
    """What the run was judged by."""

    target: dict[str, JsonValue] = Field({}, description="The keys that were set, without free-form values")
    capabilities: list[str] = Field([], description="Those that the target declares")
    limits: dict[str, dict[str, LabelledLimit]] = Field({}, description="By case and metric")
    promises: list[Promise] = []
    waivers: list[WaiverOutcome] = []


class Report(ReportPart):
    format_version: int = FORMAT_VERSION
    harness_version: str
    run_id: str
    started: datetime
    seconds: float = 0
    finished: bool = Field(False, description="False while the run goes on, and after it was killed")
    interrupted: int | None = Field(None, description="The signal that ended the run")
    strict: bool = False
    gate: bool = Field(False, description="Testing nothing is no pass, as under CI=true")
    shard: str | None = Field(None, description="K/N")
    merged_from: list[str] = Field([], description="Ids of the runs that were merged into this report")
    missing_shards: list[str] = Field([], description="Shards, as K/N, that the merge did not get")
    retry_of: list[str] = Field([], description="Ids of the runs that `--failed-in` went on from")
    exit_code: int = 3
    target: TargetInfo
    capabilities: list[Capability] = []
    profiles: list[ProfileResult] = []
    requirements: list[RequirementResult] = []
    cases: list[CaseResult] = Field(description="Every selected case; one with no result yet is an error")
    not_selected: dict[str, str | None] = Field(
        {},
        description="The cases that a bare run, an area or a range left out, each with the key that adds it",
    )
    leftovers: list[LeftBehind] = Field([], description="Until teardown has ended, one of the kind `unknown`")
    kept: list[LeftBehind] = Field([], description="Left on purpose, by --keep")
    warnings: list[str] = []
    unwritten: list[str] = Field([], description="What the runner could not write to its own disk")
    troubles: list[str] = Field([], description="What broke in the harness itself, outside any case")
    contract: Contract | None = None

    @field_validator("started")
    @classmethod
    def _in_utc(cls, moment: datetime) -> datetime:
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
