"""The verdict on each Kubernetes AI conformance requirement, with the cases behind it."""

from harness.report.model import Report, RequirementResult
from harness.report.requirements import CHECKLIST, NOT_A_CERTIFICATE, asks_for_conformance
from harness.report.sections.blocks import PAGE_ONLY, Block, Cell, Paragraph, ReportSection, Table
from harness.report.text import shared_id

_TONES = {"met": "pass", "not met": "fail", "not shown": "skip"}


def section(report: Report) -> ReportSection | None:
    asked = asks_for_conformance(report)
    # Most runs have a case that bears on some requirement, so that alone is no reason to show them.
    implied = not report.profiles and any(case.area == "platform" for case in report.cases)
    if not report.requirements or not (asked or implied):
        return None
    ordered = sorted(report.requirements, key=lambda requirement: requirement.level != "MUST")
    scope = [(each.title, each.tested, each.not_tested) for each in ordered if each.cases]
    blocks: list[Block] = [
        Table(("Requirement", "Level", "Verdict", "Why"), [_row(report, one) for one in ordered]),
        Paragraph(NOT_A_CERTIFICATE),
        Table(("Requirement", "The cases look at", "They leave open"), scope, views=PAGE_ONLY),
    ]
    return ReportSection("requirements", "Kubernetes AI conformance", blocks, "top" if asked else "end")


def _row(report: Report, requirement: RequirementResult) -> list[str | Cell]:
    cases = [case for case in report.cases if shared_id(case) in requirement.cases]
    troubled = {shared_id(case) for case in cases if case.verdict != "pass"}
    passed = [name for name in requirement.cases if name not in troubled]
    why = [*([f"{', '.join(passed)} passed"] if passed else []), *requirement.reasons]
    why += [f"{case.id} passed only on a retry" for case in cases if case.flaky]
    why += dict.fromkeys(f"{case.id} ran against a stand-in" for case in cases if case.stand_ins)
    telling = min(cases, key=lambda case: case.verdict == "pass").id if cases else ""
    level = requirement.level + ("" if requirement.version == CHECKLIST else f" in {requirement.version}")
    return [
        Cell(requirement.id, hint=requirement.title),
        level,
        Cell(requirement.verdict, _TONES[requirement.verdict]),
        Cell("; ".join(why), case=telling),
    ]
