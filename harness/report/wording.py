"""What every view must say, worded once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

import yaml

from harness.core.results import Bounds, CaseResult, Metric, Verdict, WaiverTerms
from harness.core.support.units import amount, guessed_label, told_apart
from harness.report.left_out import MOST_LISTED, LeftOut
from harness.report.model import Promise, Report
from harness.report.outcome import counted, is_untested, named, required_ids
from harness.report.text import ENDINGS, duration, shared_id

LAB_NOTICE = "This run tested the local lab, not anybody's platform."
# What a view calls its entry for problems that belong to no case.
RUN_CHECK = "The run is complete and leaves nothing behind"


@dataclass(frozen=True)
class Reading:
    """A metric as people read it."""

    name: str
    label: str
    value: str
    limit: str


def limit_in_words(bounds: Bounds, unit: str) -> str:
    sides = (("at least", bounds.min), ("at most", bounds.max))
    return " and ".join(f"{words} {amount(bound, unit, 6)}" for words, bound in sides if bound is not None)


def _beside(value: Metric, bounds: Bounds | None, unit: str) -> str:
    if bounds is None or isinstance(value, str) or bounds.hold(value):
        return amount(value, unit)
    broken = bounds.min if bounds.min is not None and value < bounds.min else bounds.max
    return told_apart(value, broken or 0, unit)[0]


def readings(case: CaseResult) -> Iterator[Reading]:
    for name, value in case.metrics.items():
        known, bounds = case.labels.get(name) or guessed_label(name, value), case.limits.get(name)
        limit = limit_in_words(bounds, known.unit) if bounds else ""
        yield Reading(name, known.label, _beside(value, bounds, known.unit), limit)


def promised_and_measured(promise: Promise) -> tuple[str, str]:
    measured = "" if promise.measured is None else _beside(promise.measured, promise, promise.unit)
    return limit_in_words(promise, promise.unit) if promise.case else "present", measured


def tries(case: CaseResult) -> Iterator[str]:
    for number, earlier in enumerate(case.earlier_tries, 1):
        where = f' at "{earlier.failed_step}"' if earlier.failed_step else ""
        why = f": {earlier.reason}" if earlier.reason else ""
        yield f"Try {number} {ENDINGS[earlier.verdict]}{where}{why}"


def flakiness(case: CaseResult) -> str:
    return f"Flaky: it passed only on try {len(case.earlier_tries) + 1}." if case.flaky else ""


def upstream(case: CaseResult) -> str:
    """What to say of a failure that matches a known fault, and that no waiver accepts."""
    if (fault := case.upstream_fault) is None or case.verdict is not Verdict.FAIL:
        return ""
    return f"This matches a known upstream fault: {fault.reason.rstrip('.')}."


def waiver_to_paste(fault: WaiverTerms, report_day: date) -> str:
    """It expires, so that somebody looks at it again."""
    terms = fault.model_dump(exclude_none=True) | {"expiry": report_day + timedelta(days=90)}
    return yaml.safe_dump({"waivers": [terms]}, sort_keys=False, width=1000, allow_unicode=True).rstrip()


def troubles(report: Report) -> list[str]:
    """The harness's own."""
    return report.troubles + [
        f"The runner could not write to {problem}. Files of this run are missing: make room, and run it again."
        for problem in report.unwritten
    ]


def label(case: CaseResult) -> str:
    return case.id if case.repeat == 1 else f"{case.id} (repeat {case.repeat})"


def crowds(cases: Sequence[CaseResult]) -> dict[str, list[CaseResult]]:
    """By case, the plain passes of those that have too many to list, as with one for each node."""
    passes: dict[str, list[CaseResult]] = {}
    for case in cases:
        if case.verdict is Verdict.PASS and not case.flaky and not case.warnings:
            passes.setdefault(shared_id(case), []).append(case)
    return {case_id: group for case_id, group in passes.items() if len(group) > MOST_LISTED}


def folded(cases: Sequence[CaseResult]) -> Iterator[tuple[str, CaseResult]]:
    """Each result with its label. Of a crowd, the first speaks for all."""
    groups = crowds(cases)
    hidden = {id(case) for group in groups.values() for case in group}
    for case in cases:
        if id(case) not in hidden:
            yield label(case), case
        elif case is (group := groups[shared_id(case)])[0]:
            yield f"{shared_id(case)} ({len(group)} results)", case


def carried_over(report: Report) -> Iterator[str]:
    if carried := [case for case in report.cases if case.from_run]:
        runs = " and ".join(dict.fromkeys(str(case.from_run) for case in carried))
        yield f"{counted(len(carried), 'case')} passed in run {runs}, and did not run again."


def notices(report: Report) -> Iterator[str]:
    """The limits of what was under test."""
    if report.target.lab:
        yield LAB_NOTICE
    if report.target.stand_ins:
        yield f"Stand-ins took the place of: {', '.join(sorted(report.target.stand_ins))}."
    yield from carried_over(report)
    if report.shard:
        yield f"This is shard {report.shard} of a run, and judges only its own cases."


def versions(report: Report) -> dict[str, str]:
    """A stand-in answers with its vendor's name, which alone would mislead."""
    return {
        name: f"{text} (stand-in)" if name in report.target.stand_ins and "stand-in" not in text else text
        for name, text in report.target.versions.items()
    }


def in_a_line(entry: LeftOut) -> str:
    return f"{label(entry.case)}: {entry.sentence}" if entry.case else entry.sentence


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
    fault = case.upstream_fault
    details = {
        "Step": case.failed_step,
        "Expected": case.expected,
        "Observed": case.observed,
        "Waiver": case.waiver_link,
        "Upstream": fault and upstream(case) and f"{upstream(case)} {fault.link or ''}",
    }
    lines = (f"{name}: {text}" for name, text in details.items() if text)
    return "\n".join([reason_beside_observed(case), *lines])


def account(case: CaseResult) -> Iterator[str]:
    """A case's steps and findings, a line each."""
    for step in case.steps:
        yield f"{'ok    ' if step.ok else 'NOT OK'} {step.name} ({duration(step.seconds)})"
    for reading in readings(case):
        yield f"{reading.label}: {reading.value}" + (f" (limit: {reading.limit})" if reading.limit else "")
    yield from filter(None, [flakiness(case), *tries(case)])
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
