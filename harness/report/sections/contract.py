"""What the target promised beside what was measured, and what became of its waivers."""

from datetime import date
from typing import Literal

from harness.report import wording
from harness.report.model import Promise, Report, WaiverOutcome
from harness.report.outcome import counted
from harness.report.sections.blocks import PAGE_ONLY, Block, Cell, ReportSection, Table, View

_TONES = {
    "broken": "fail",
    "not measured": "error",
    "kept": "pass",
    "applied": "known",
    "expired": "fail",
    "did not match": "skip",
}
_BRIEF_VIEWS: tuple[View, ...] = ("summary", "terminal")
_WORST_FIRST = ("broken", "not measured", "kept", "not selected")


def _promise(promise: Promise) -> list[str | Cell]:
    promised, measured = wording.promised_and_measured(promise)
    state = Cell(promise.state, _TONES.get(promise.state, ""))
    return [state, Cell(promise.case or "", case=promise.case or ""), promise.label, promised, measured]


def _expiry(expiry: date | None, today: date) -> str:
    if expiry is None:
        return "never"
    days = (expiry - today).days
    return str(expiry) + ("" if days < 0 else " (today)" if days == 0 else f" (in {counted(days, 'day')})")


def _waiver(waiver: WaiverOutcome, today: date) -> list[str | Cell]:
    terms = waiver.terms
    state = Cell(waiver.state, _TONES.get(waiver.state, ""))
    reason = f"{terms.reason} ({terms.link})" if terms.link else terms.reason
    return [state, Cell(terms.case, case=terms.case), terms.step, _expiry(terms.expiry, today), reason]


def section(report: Report) -> ReportSection | None:
    if report.contract is None:
        return None
    promises = sorted(report.contract.promises, key=lambda promise: _WORST_FIRST.index(promise.state))
    waivers, today = report.contract.waivers, report.started.date()
    blocks: list[Block] = []
    # The page is the record, and holds them all. The other views keep to the cases of this run.
    for views, left_out in ((PAGE_ONLY, ""), (_BRIEF_VIEWS, "not selected")):
        if rows := [_promise(promise) for promise in promises if promise.state != left_out]:
            blocks.append(Table(("Promise", "Case", "What", "Promised", "Measured"), rows, views=views))
        if rows := [_waiver(waiver, today) for waiver in waivers if waiver.state != left_out]:
            blocks.append(Table(("Waiver", "Case", "Step", "Expires", "Reason"), rows, views=views))
    states = {each.state for each in promises} | {each.state for each in waivers}
    place: Literal["top", "end"] = "top" if states - {"not selected"} else "end"
    return ReportSection("contract", "Promises and waivers", blocks, place)
