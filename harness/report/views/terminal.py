"""The last lines of a run."""

from collections.abc import Iterator
from pathlib import Path

from harness.core.results import Verdict
from harness.report.model import Report
from harness.report.outcome import headline
from harness.report.sections import sections_of
from harness.report.sections.plain import as_lines


def summary(report: Report, out: Path) -> Iterator[str]:
    yield ""
    for section in sections_of(report, "terminal"):
        yield from (*as_lines(section), "")
    for verdict in Verdict:
        ids = dict.fromkeys(result.id for result in report.cases if result.verdict is verdict)
        if ids and verdict is not Verdict.PASS and len(report.cases) > 1:
            yield f"{verdict.upper():<5} {' '.join(ids)}"
    for profile in report.profiles:
        yield f"Profile {profile.name}: {profile.verdict}. {'; '.join(profile.reasons)}".rstrip()
    for item in report.leftovers:
        yield f"LEFT BEHIND: {item.kind} {item.name} in {item.scope}: {item.reason}"
    for item in report.kept:
        yield f"Kept: {item.kind} {item.name}"
    if report.leftovers or report.kept:
        yield f"Remove them with: mlconform sweep --yes --run {report.run_id}"
    yield from (f"Stand-in: {sentence}" for sentence in report.target.stand_ins.values())
    yield from report.target.notes
    yield f"{headline(report)} (on {'the lab' if report.target.lab else report.target.name}, {report.seconds:.0f} s)"
    yield f"Report: {out / 'report.html'}"
