"""`summary.md`, for a CI job's summary page."""

from collections.abc import Iterable, Iterator, Sequence

from harness.core.results import CaseResult, Verdict
from harness.report import facts
from harness.report.model import Report
from harness.report.outcome import headline
from harness.report.sections import ReportSection, sections_of
from harness.report.sections.plain import as_markdown
from harness.report.text import duration, markdown, markdown_table


def _table(title: str, heads: Sequence[str], rows: Iterable[Sequence[str]]) -> Iterator[str]:
    if rows := list(rows):
        yield f"### {title}"
        yield markdown_table(heads, rows)


def _failure(case: CaseResult) -> Iterator[str]:
    ending = "failed under a waiver" if case.verdict is Verdict.KNOWN else "failed"
    yield f"### {markdown(facts.label(case))} {ending}: {markdown(case.title)}"
    details = {
        "Step": case.failed_step,
        "Reason": facts.reason_beside_observed(case),
        "Expected": case.expected,
        "Observed": case.observed,
        "Waiver": case.waiver_link,
        "Evidence": ", ".join(case.evidence),
    }
    yield "\n".join(f"- **{name}:** {markdown(text, 1000)}" for name, text in details.items() if text)


def _blocks(report: Report, sections: list[ReportSection]) -> Iterator[str]:
    target = report.target
    yield f"## mlconform: {headline(report)}"
    yield (
        f"Target **{markdown(target.name)}**, run {markdown(report.run_id)}, "
        f"{duration(report.seconds)}, exit code {report.exit_code}."
    )
    yield from (f"> {markdown(notice)}" for notice in facts.notices(report))
    profiles = ((p.name, p.verdict, "; ".join(p.reasons)) for p in report.profiles)
    yield from _table("Profiles", ("Profile", "Verdict", "Why"), profiles)
    for case in report.cases:
        if case.verdict in (Verdict.FAIL, Verdict.KNOWN):
            yield from _failure(case)
    yield from (as_markdown(section) for section in sections if section.place == "top")
    gaps = ((facts.label(gap.case), gap.kind, gap.what, gap.why) for gap in facts.gaps(report))
    yield from _table("Not tested", ("Case", "State", "What", "Why"), gaps)
    for title, things in (("Left behind", report.leftovers), ("Kept on purpose", report.kept)):
        rows = ((thing.kind, thing.name, thing.scope, thing.reason) for thing in things)
        yield from _table(title, ("Kind", "Name", "Where", "Why"), rows)
    warnings = [("run", text) for text in report.warnings]
    warnings += [(facts.label(case), text) for case in report.cases for text in case.warnings]
    yield from _table("Warnings", ("From", "Warning"), warnings)
    cases = ((facts.label(c), c.verdict, c.title, duration(c.seconds)) for c in report.cases)
    yield from _table("Cases", ("Case", "Verdict", "Title", "Time"), cases)
    yield from (as_markdown(section) for section in sections if section.place == "end")
    yield from _table("Stand-ins", ("Part", "What ran in its place"), target.stand_ins.items())
    yield from _table(
        "Platform",
        ("Part", "Version or address"),
        [*target.identity.items(), *facts.versions(report).items()],
    )
    yield from _table("Notes", ("Note",), ((note,) for note in target.notes))


def render_summary(report: Report) -> str:
    return "\n\n".join(_blocks(report, sections_of(report, "summary"))) + "\n"
