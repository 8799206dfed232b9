"""`summary.md`, for a CI job's summary page."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from datetime import date

from harness.core.results import CaseResult, Verdict
from harness.report import wording
from harness.report.in_short import in_short
from harness.report.left_out import left_out
from harness.report.model import Report
from harness.report.outcome import headline
from harness.report.sections import ReportSection, shown_in
from harness.report.sections.plain import as_markdown
from harness.report.text import ENDINGS, duration, markdown, markdown_table, printable

# GitHub drops a job summary of more than 1 MiB.
MOST_ROWS = 200


def _table(title: str, heads: Sequence[str], rows: Iterable[Sequence[str]]) -> Iterator[str]:
    if rows := list(rows):
        yield f"### {title}"
        yield markdown_table(heads, rows[:MOST_ROWS])
        yield from [f"{len(rows) - MOST_ROWS} more are in report.html."] * (len(rows) > MOST_ROWS)


def _failure(case: CaseResult, day: date) -> Iterator[str]:
    yield f"### {markdown(wording.label(case))} {ENDINGS[case.verdict]}: {markdown(case.title)}"
    details = {
        "Step": case.failed_step,
        "Reason": wording.reason_beside_observed(case),
        "Expected": case.expected,
        "Observed": case.observed,
        "Waiver": case.waiver_link,
        "Evidence": ", ".join(case.evidence),
    }
    yield "\n".join(f"- **{name}:** {markdown(text, 1000)}" for name, text in details.items() if text)
    if (fault := case.upstream_fault) and wording.upstream(case):
        yield markdown(f"{wording.upstream(case)} {fault.link or ''} To accept it, add this to the target:")
        yield textwrap.indent(printable(wording.waiver_to_paste(fault, day)), "    ")


def _blocks(report: Report, sections: list[ReportSection]) -> Iterator[str]:
    target = report.target
    yield f"## mlconform: {headline(report)}"
    yield (
        f"Target **{markdown(target.name)}**, run {markdown(report.run_id)}, "
        f"{duration(report.seconds)}, exit code {report.exit_code}."
    )
    yield "\n".join(f"- **{each.heading}:** {markdown(each.text, 1000)}" for each in in_short(report))
    notices = [*wording.troubles(report), *target.notes, *wording.notices(report)]
    yield from (f"> {markdown(notice, 2000)}" for notice in notices)
    profiles = ((p.name, p.verdict, "; ".join(p.reasons)) for p in report.profiles)
    yield from _table("Profiles", ("Profile", "Verdict", "Why"), profiles)
    for case in report.cases:
        if case.verdict in (Verdict.FAIL, Verdict.KNOWN):
            yield from _failure(case, report.started.date())
    yield from (as_markdown(section) for section in sections if section.place == "top")
    tries = (
        (wording.label(case), text) for case in report.cases if case.flaky for text in wording.tries(case)
    )
    yield from _table("Flaky: passed only on a retry", ("Case", "Before"), tries)
    gaps = ((wording.label(e.case) if e.case else "", e.state, e.what, e.why) for e in left_out(report))
    yield from _table("Not tested", ("Case", "State", "What", "Why"), gaps)
    for title, objects in (("Left behind", report.leftovers), ("Kept on purpose", report.kept)):
        rows = ((left.kind, left.name, left.scope, left.reason) for left in objects)
        yield from _table(title, ("Kind", "Name", "Where", "Why"), rows)
    warnings = [("run", text) for text in report.warnings]
    warnings += [(wording.label(case), text) for case in report.cases for text in case.warnings]
    yield from _table("Warnings", ("From", "Warning"), warnings)
    cases = (
        (name, case.verdict + " (flaky)" * case.flaky, case.title, duration(case.seconds))
        for name, case in wording.folded(report.cases)
    )
    yield from _table("Cases", ("Case", "Verdict", "Title", "Time"), cases)
    yield from (as_markdown(section) for section in sections if section.place == "end")
    yield from _table("Stand-ins", ("Part", "What ran in its place"), target.stand_ins.items())
    platform = [*target.identity.items(), *wording.versions(report).items()]
    yield from _table("Platform", ("Part", "Version or address"), platform)


def render_summary(report: Report, sections: Sequence[ReportSection]) -> str:
    return "\n\n".join(_blocks(report, shown_in("summary", sections))) + "\n"
