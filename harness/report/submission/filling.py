"""Decides each answer, and whether the whole is fit to send or only a draft."""

from collections.abc import Iterator
from dataclasses import dataclass

from harness.core.capabilities import Need, State
from harness.core.results import CaseResult
from harness.report.model import Report, RequirementResult
from harness.report.requirements import REQUIREMENTS, judge_requirement
from harness.report.submission.checklist import Checklist, ChecklistItem, minor_version
from harness.report.submission.product import DETAILS, OPTIONAL_DETAILS, Product, Status, VendorClaim

_KNOWN = {requirement.id: requirement for requirement in REQUIREMENTS}


@dataclass(frozen=True)
class RequirementAnswer:
    item: ChecklistItem
    shown: RequirementResult | None
    """None for an id that this release does not know."""
    cases: list[CaseResult]
    vendor: VendorClaim

    @property
    def is_met(self) -> bool:
        return self.shown is not None and self.shown.verdict == "met"

    @property
    def status(self) -> Status:
        """The vendor may claim less than the run shows, but never more."""
        said = self.vendor.status
        if self.shown and self.shown.verdict == "not met":
            return "Not Implemented"
        if self.is_met:
            return said or "Implemented"
        if said in ("N/A", "Not Implemented"):
            return said
        return "Partially Implemented" if said or self.vendor.evidence else ""

    @property
    def is_open(self) -> bool:
        return self.item.level == "MUST" and self.status not in ("Implemented", "N/A")

    @property
    def finding(self) -> str:
        if self.shown is None:
            return "This release of mlconform does not know this requirement."
        if self.is_met:
            return f"Met: {', '.join(self.shown.cases)} passed."
        return f"{self.shown.verdict.capitalize()}: {'; '.join(self.shown.reasons)}."


@dataclass(frozen=True)
class Submission:
    report: Report
    checklist: Checklist
    metadata: dict[str, str]
    answers: dict[str, RequirementAnswer]
    objections: list[str]
    """Why it is only a draft."""

    def remarks(self) -> Iterator[str]:
        """What the vendor should know, though it does not make a draft."""
        for name, answer in self.answers.items():
            if answer.shown is None:
                left = f"is {answer.status} on your word" if answer.status else "is left open"
                yield f"{name} is not known to this release of mlconform, and {left}."
            if answer.vendor.status not in ("", answer.status):
                yield f"{name} is {answer.status}, not {answer.vendor.status} as your file says. {answer.finding}"


def fill(report: Report, checklist: Checklist, product: Product) -> Submission:
    """Verdicts are worked out again from the cases, so a run of an earlier release will do."""
    answers = {}
    for item in checklist.all_items():
        known = _KNOWN.get(item.id)
        cases = known.results_among(report.cases) if known else []
        shown = judge_requirement(known, cases) if known else None
        answers[item.id] = RequirementAnswer(item, shown, cases, product.claims.get(item.id, VendorClaim()))
    metadata = dict.fromkeys(DETAILS, "") | {"kubernetesVersion": checklist.version} | product.details
    objections = list(_about_the_run(report, checklist))
    objections += [
        f"The MUST {name} is open. {answer.finding}" for name, answer in answers.items() if answer.is_open
    ]
    if lacking := [name for name, value in metadata.items() if not value and name not in OPTIONAL_DETAILS]:
        objections.append(f"The metadata lacks {', '.join(lacking)}. Give them with --product.")
    return Submission(report, checklist, metadata, answers, objections)


def _about_the_run(report: Report, checklist: Checklist) -> Iterator[str]:
    target = report.target
    if target.lab:
        yield "The run tested the local lab, not anybody's platform."
    if target.stand_ins:
        yield f"The run used stand-ins for: {', '.join(sorted(target.stand_ins))}."
    for found in report.capabilities:
        if found.name == Need.DEVICE and found.state is not State.PRESENT:
            yield f"The run had no real accelerator: {found.evidence}."
    if (tested := minor_version(target.versions.get("kubernetes"))) != checklist.version:
        yield f"The checklist is for Kubernetes {checklist.version}, and the run tested {tested or 'no cluster'}."
    if report.interrupted or not report.finished:
        yield "The run did not finish."
