"""What every view must say, worded once."""

from collections.abc import Iterator
from dataclasses import dataclass

from harness.core.results import CaseResult, Verdict
from harness.report.model import Report
from harness.report.outcome import is_untested, named, required_ids
from harness.report.text import duration, figure

LAB_NOTICE = "This run tested the local lab, not anybody's platform."
# What a view calls its entry for problems that belong to no case.
RUN_CHECK = "The run is complete and leaves nothing behind"


@dataclass(frozen=True)
class Gap:
    """Something that the run says nothing about."""

    case: CaseResult
    kind: str
    what: str
    why: str


def label(case: CaseResult) -> str:
    return case.id if case.repeat == 1 else f"{case.id} (repeat {case.repeat})"


def notices(report: Report) -> Iterator[str]:
    """The limits of what was under test."""
    if report.target.lab:
        yield LAB_NOTICE
    if report.target.stand_ins:
        yield f"Stand-ins took the place of: {', '.join(sorted(report.target.stand_ins))}."
    if report.shard:
        yield f"This is shard {report.shard} of a run, and judges only its own cases."


def versions(report: Report) -> dict[str, str]:
    """A stand-in answers with its vendor's name, which alone would mislead."""
    return {
        name: f"{text} (stand-in)" if name in report.target.stand_ins and "stand-in" not in text else text
        for name, text in report.target.versions.items()
    }


def gaps(report: Report) -> Iterator[Gap]:
    for case in report.cases:
        if case.verdict in (Verdict.SKIP, Verdict.ERROR):
            kind = "skipped" if case.verdict is Verdict.SKIP else "not judged"
            yield Gap(case, kind, case.title, case.reason)
        for left_out in case.not_checked:
            yield Gap(case, "not checked", left_out.check, left_out.reason)


def left_behind(report: Report) -> list[str]:
    return [
        f"Left behind: {left.kind} {left.name} in {left.scope}: {left.reason}" for left in report.leftovers
    ]


def gate_objection(report: Report, case: CaseResult) -> str | None:
    """Why a case that did not fail still fails the run."""
    if case.verdict is Verdict.SKIP and named([case], required_ids(report)):
        return "a profile requires it"
    if report.strict and is_untested(case) and case.verdict not in (Verdict.FAIL, Verdict.ERROR):
        return "--strict is set"
    return None


def reason_beside_observed(case: CaseResult) -> str:
    """The reason, for a view that shows `observed` too: a long quote of it is not given twice."""
    if case.observed and len(case.observed) > 100:
        return case.reason.replace(case.observed, "(see Observed)")
    return case.reason


def explanation(case: CaseResult) -> str:
    """Why a case did not pass, for views that have only plain text."""
    details = {
        "Step": case.failed_step,
        "Expected": case.expected,
        "Observed": case.observed,
        "Waiver": case.waiver_link,
    }
    return "\n".join(
        [reason_beside_observed(case), *(f"{name}: {text}" for name, text in details.items() if text)]
    )


def account(case: CaseResult) -> Iterator[str]:
    """A case's steps and findings, a line each."""
    for step in case.steps:
        yield f"{'ok    ' if step.ok else 'NOT OK'} {step.name} ({duration(step.seconds)})"
    yield from (f"{name} = {figure(value)}" for name, value in case.metrics.items())
    yield from (f"Not checked: {entry.check}: {entry.reason}" for entry in case.not_checked)
    yield from (f"Warning: {warning}" for warning in case.warnings)


def environment(report: Report) -> dict[str, str]:
    """The run's identity as flat names and values."""
    target = report.target
    found = {"target": target.name, "lab": LAB_NOTICE if target.lab else "no"}
    found |= {"run": report.run_id, "mlconform": report.harness_version}
    if report.shard:
        found["shard"] = report.shard
    profiles = {profile.name: str(profile.verdict) for profile in report.profiles}
    groups = {
        "stand-in": target.stand_ins,
        "profile": profiles,
        "requirement": {
            each.id: f"{each.verdict} ({', '.join(each.cases) or 'no case'})" for each in report.requirements
        },
        "server": target.identity,
        "version": versions(report),
    }
    return found | {f"{group}.{key}": text for group, items in groups.items() for key, text in items.items()}
