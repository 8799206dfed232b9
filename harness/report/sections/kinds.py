"""The scenarios of a run by the kinds that they ran on, as one grid."""

from harness.core.cases.kinds import FAMILIES
from harness.core.results import CaseResult, Verdict
from harness.report.model import Report
from harness.report.outcome import by_id, worst
from harness.report.sections.blocks import Block, Cell, Grid, Paragraph, ReportSection, Table, View
from harness.report.text import case_order, one_line

Column = tuple[str, str]  # a family and one of its kinds
_DOCUMENTS: tuple[View, ...] = ("page", "summary")
_TERMINAL: tuple[View, ...] = ("terminal",)
_NOT_RUN = Cell("-", hint="It did not run on this kind")
_MEANINGS = {
    "partly": "passed, and left a check out",
    "flaky": "passed only on a retry",
    "known": "failed under a waiver",
    "error": "could not be judged",
    _NOT_RUN.text: "did not run",
}


def _cell(repeats: list[CaseResult]) -> Cell:
    """Only a whole pass is green."""
    case = worst(repeats)
    if case.verdict is not Verdict.PASS:
        return Cell(case.verdict, case.verdict, case.id, one_line(case.reason))
    if any(each.flaky for each in repeats):
        return Cell("flaky", "skip", case.id)
    if unchecked := dict.fromkeys(entry.check for each in repeats for entry in each.not_checked):
        return Cell("partly", "skip", case.id, one_line(f"Not checked: {'; '.join(unchecked)}"))
    return Cell(case.verdict, case.verdict, case.id)


def _order(column: Column) -> tuple[str, bool, str]:
    family, kind = column
    return family, family not in FAMILIES or kind != FAMILIES[family].default, kind


def section(report: Report) -> ReportSection | None:
    if not any(case.for_each_kind and case.id != case.case_id for case in report.cases):
        return None
    scenarios: dict[str, CaseResult] = {}
    cells: dict[tuple[str, Column], Cell] = {}
    for repeats in by_id(report).values():
        if (case := repeats[0]).for_each_kind and case.kind:
            scenarios[case.case_id] = case
            cells[case.case_id, (case.for_each_kind, case.kind)] = _cell(repeats)
    columns = sorted({column for _, column in cells}, key=_order)
    heads, titled, plain = ["Scenario", *(kind for _, kind in columns)], [], []
    for case in sorted(scenarios.values(), key=lambda case: (case.for_each_kind, case_order(case.case_id))):
        row = [
            cells.get((case.case_id, column), _NOT_RUN if column[0] == case.for_each_kind else Cell(""))
            for column in columns
        ]
        titled.append([Cell(f"{case.case_id} {case.title}"), *row])
        plain.append([Cell(case.case_id), *row])
    shown = {cell.text for row in plain for cell in row}
    key = "; ".join(f"{word}: {meaning}" for word, meaning in _MEANINGS.items() if word in shown)
    blocks: list[Block] = [Grid(heads, titled, views=_DOCUMENTS)]
    if len(columns) > 1 and len(plain) > 1:  # otherwise the terminal's own lines say it as well
        blocks.append(Table(heads, plain, views=_TERMINAL))
    if key:
        blocks.append(Paragraph(f"{key}.", views=_DOCUMENTS))
    return ReportSection("kinds", "Scenarios by kinds", blocks)
