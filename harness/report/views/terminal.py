"""A result and a run's last lines, for a terminal or a log."""

from collections.abc import Iterator, Sequence
from datetime import date
from pathlib import Path

from harness.core.results import CaseResult, Verdict
from harness.report import wording
from harness.report.left_out import left_out
from harness.report.model import Report
from harness.report.outcome import headline
from harness.report.sections import sections_of, shown_in
from harness.report.sections.plain import aligned, as_lines
from harness.report.text import duration, one_line, wrapped

MOST_LINES = 12
MOST_NAMED = 20


def _detail(name: str, text: str | None) -> list[str]:
    lines = wrapped(text, f"      {name}: ") if text else []
    if len(lines) <= MOST_LINES:
        return lines
    # The cause comes first in a reason, and last in a log that it quotes.
    cut = f"{'':{len(name) + 8}}[… {len(lines) - MOST_LINES + 1} more lines are in the report …]"
    return [*lines[: MOST_LINES - 5], cut, *lines[-4:]]


def _figures(result: CaseResult, brief: bool) -> Iterator[str]:
    rows = [
        (reading.label, one_line(reading.value, 80) + (f" (limit: {reading.limit})" if reading.limit else ""))
        for reading in wording.readings(result)
        if reading.limit or not brief
    ]
    yield from (f"    {line}" for line in aligned(rows))


def case_lines(result: CaseResult, out: Path, *, brief: bool) -> Iterator[str]:
    """`brief` is for a run of many cases, and leaves out a pass's figures but those with a limit."""
    remark = ", flaky" * result.flaky
    yield f"{result.verdict.upper():<5} {result.id}  {result.title}  ({duration(result.seconds)}{remark})"
    yield from _detail("step", result.failed_step)
    yield from _detail("why", result.reason)
    for name, text in (("expected", result.expected), ("observed", result.observed)):
        yield from _detail(name, text) if text and text.removeprefix("at most ") not in result.reason else ()
    if result.verdict is Verdict.PASS:
        yield from _figures(result, brief)
    for text in wording.tries(result) if result.flaky else ():
        yield from _detail("flaky", text)
    for item in result.not_checked:
        yield from _detail("not checked", f"{item.check}: {item.reason}")
    for warning in result.warnings:
        yield from _detail("warning", warning)
    if result.verdict is not Verdict.PASS and result.evidence:
        yield f"      evidence: {(out / result.evidence[0]).parent}"
    if (fault := result.upstream_fault) and wording.upstream(result):
        yield from _detail("upstream", f"{wording.upstream(result)}\n{fault.link or ''}")
        yield "      To accept it until it is fixed, add this to the target:"
        yield from (f"        {line}" for line in wording.waiver_to_paste(fault, date.today()).splitlines())


def _few(items: Sequence[str], separator: str) -> str:
    rest = [f"and {len(items) - MOST_NAMED} more"] * (len(items) > MOST_NAMED)
    return separator.join([*items[:MOST_NAMED], *rest])


def _not_passed(report: Report) -> Iterator[str]:
    """A line for each case, with its title and those of its variants that ended so."""
    groups: dict[tuple[str, str, str], list[str]] = {}
    for case in sorted(report.cases, key=lambda case: list(Verdict).index(case.verdict)):
        if case.flaky or case.verdict is not Verdict.PASS:
            word = "FLAKY" if case.flaky else case.verdict.upper()
            groups.setdefault((word, case.case_id, case.title), []).append(case.id)
    for (word, _, title), ids in groups.items():
        yield from wrapped(f"{_few(list(dict.fromkeys(ids)), ' ')}  {title}", f"{word:<5} ")


def left_out_lines(report: Report, *, with_checks: bool = True, with_ids: bool = True) -> Iterator[str]:
    """Without `with_checks`, it passes over a case's own checks that do not block, as `case_lines` shows those."""
    for entry in left_out(report):
        shown = entry.case and any(entry.why == own.reason for own in entry.case.not_checked)
        if entry.blocking or (not entry.is_a_verdict and (with_checks or not shown)):
            state = entry.state.upper() if entry.blocking else entry.state.capitalize()
            yield from wrapped(wording.in_a_line(entry) if with_ids else entry.sentence, f"{state}: ")


def summary(report: Report, out: Path) -> Iterator[str]:
    yield ""
    for section in shown_in("terminal", sections_of(report)):
        yield from (*as_lines(section), "")
    if len(report.cases) > 1:
        yield from _not_passed(report)
    yield from left_out_lines(report, with_checks=False)
    for profile in report.profiles:
        yield from wrapped(f"Profile {profile.name}: {profile.verdict}. {_few(profile.reasons, '; ')}")
    for item in report.leftovers:
        yield from wrapped(f"{item.kind} {item.name} in {item.scope}: {item.reason}", "LEFT BEHIND: ")
    for item in report.kept:
        yield f"Kept: {item.kind} {item.name}"
    if report.leftovers or report.kept:
        yield f"Remove them with: mlconform sweep --yes --run {report.run_id}"
    for sentence in report.target.stand_ins.values():
        yield from wrapped(sentence, "Stand-in: ")
    for sentence in (*report.target.notes, *wording.carried_over(report), *wording.troubles(report)):
        yield from wrapped(sentence)
    where = "the lab" if report.target.lab and report.target.name == "lab" else report.target.name
    yield f"{headline(report)} (on {where}, {report.seconds:.0f} s)"
    if (out / "report.html").exists():
        yield f"Report: {out / 'report.html'}"
