"""What changed between two runs."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from harness.core.results import CaseResult, Verdict
from harness.report.left_out import left_out
from harness.report.model import Report
from harness.report.outcome import by_id, caveats, worst
from harness.report.retries import BROKEN
from harness.report.sections.queues import shares_of
from harness.report.text import case_order
from harness.report.wording import in_a_line

# A step is slower only by both measures, and only if every new repeat is slower than every old one.
SLOWER_FACTOR = 1.5
SLOWER_SECONDS = 5.0


@dataclass(frozen=True)
class CaseChange:
    id: str
    title: str
    old: Verdict | None
    new: Verdict | None
    reason: str


@dataclass(frozen=True)
class SlowerStep:
    id: str
    step: str
    old_seconds: float
    new_seconds: float


@dataclass(frozen=True)
class ValueChange:
    name: str
    old: str | None
    new: str | None


@dataclass
class Comparison:
    regressions: list[CaseChange] = field(default_factory=list)
    new_skips: list[CaseChange] = field(default_factory=list)
    vanished: list[CaseChange] = field(default_factory=list)
    fixes: list[CaseChange] = field(default_factory=list)
    added: list[CaseChange] = field(default_factory=list)
    other_changes: list[CaseChange] = field(default_factory=list)
    still_failing: list[CaseChange] = field(default_factory=list)
    passed_on_retry: list[CaseChange] = field(default_factory=list)
    slower: list[SlowerStep] = field(default_factory=list)
    versions: list[ValueChange] = field(default_factory=list)
    capabilities: list[ValueChange] = field(default_factory=list)
    shares: list[ValueChange] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    exit_code: int = 0


def _heading(old: Verdict, new: Verdict) -> str | None:
    if old is new:
        return "still_failing" if new in BROKEN else None
    if new is Verdict.SKIP:  # also after a failure: a case that stopped running is not fixed
        return "new_skips"
    if new is Verdict.PASS:
        return "other_changes" if old is Verdict.SKIP else "fixes"
    if new is Verdict.KNOWN:
        return "regressions" if old is Verdict.PASS else "other_changes"
    return "still_failing" if old in BROKEN else "regressions"


def _step_times(repeats: list[CaseResult]) -> dict[str, list[float]]:
    """Each step's seconds in each passing repeat. A failing step's time is only its deadline."""
    times: dict[str, list[float]] = {}
    for case in repeats:
        for name in dict.fromkeys(step.name for step in case.steps if case.verdict is Verdict.PASS):
            times.setdefault(name, []).append(sum(step.seconds for step in case.steps if step.name == name))
    return times


def _slower(old: list[CaseResult], new: list[CaseResult]) -> Iterator[SlowerStep]:
    before = _step_times(old)
    for name, times in _step_times(new).items():
        if name in before:
            was, now = max(before[name]), min(times)
            if now > was * SLOWER_FACTOR and now - was > SLOWER_SECONDS:
                yield SlowerStep(new[0].id, name, was, now)


def _compare_case(found: Comparison, old: list[CaseResult], new: list[CaseResult]) -> None:
    was, now = worst(old), worst(new)
    if heading := _heading(was.verdict, now.verdict):
        reason = ": ".join(filter(None, (now.failed_step, now.reason)))
        getattr(found, heading).append(CaseChange(now.id, now.title, was.verdict, now.verdict, reason))
    unchecked_before = {entry.check for case in old for entry in case.not_checked}
    unchecked = {entry.check: entry.reason for case in new for entry in case.not_checked}
    for check, why in unchecked.items():
        # A case that stopped early never came to its later checks, so it gives no baseline for them.
        if check not in unchecked_before and was.verdict is Verdict.PASS:
            reason = f"No longer checked: {check}: {why}"
            found.new_skips.append(CaseChange(now.id, now.title, was.verdict, now.verdict, reason))
    found.slower += _slower(old, new)


def changed_values(old: dict[str, str], new: dict[str, str]) -> list[ValueChange]:
    names = sorted(old.keys() | new.keys())
    return [
        ValueChange(name, old.get(name), new.get(name)) for name in names if old.get(name) != new.get(name)
    ]


def _is_whole(report: Report) -> bool:
    return report.finished and not report.interrupted


def _warnings(old: Report, new: Report) -> Iterator[str]:
    if (old.target.name, old.target.lab) != (new.target.name, new.target.lab):
        yield f"The runs tested different targets: {old.target.name} and {new.target.name}."
    if old.started > new.started:
        yield "The old run started after the new one. Are they in the right order?"
    for name, report in (("old", old), ("new", new)):
        if not _is_whole(report):
            yield f"The {name} run is incomplete: {'; '.join(caveats(report))}."
    if names := [left.name for left in new.leftovers if not left.is_unknown]:
        yield f"The new run left things behind: {', '.join(names)}."
    yield from (f"In the new run: {in_a_line(entry)}" for entry in left_out(new) if entry.blocking)


def compare_reports(old: Report, new: Report, *, strict: bool = False) -> Comparison:
    found = Comparison(warnings=list(_warnings(old, new)))
    before, after = by_id(old), by_id(new)
    for case_id in sorted(before.keys() | after.keys(), key=case_order):
        if case_id not in after:
            case = worst(before[case_id])
            found.vanished.append(CaseChange(case_id, case.title, case.verdict, None, ""))
        elif case_id not in before:
            case = worst(after[case_id])
            found.added.append(CaseChange(case_id, case.title, None, case.verdict, case.reason))
        else:
            _compare_case(found, before[case_id], after[case_id])
    found.versions = changed_values(
        *(run.target.versions | {"mlconform": run.harness_version} for run in (old, new))
    )
    was, now = ({each.name: str(each.state) for each in run.capabilities} for run in (old, new))
    found.capabilities = [change for change in changed_values(was, now) if change.old and change.new]
    was, now = shares_of(old), shares_of(new)
    found.shares = changed_values(was, now) if was and now else []
    found.passed_on_retry = [
        CaseChange(case.id, case.title, None, case.verdict, case.earlier_tries[-1].reason)
        for case in new.cases
        if case.flaky and case.earlier_tries
    ]
    found.exit_code = _exit_code(found, new, strict=strict)
    return found


def _exit_code(found: Comparison, new: Report, *, strict: bool) -> int:
    added = {change.new for change in found.added}
    # Nodes and queues come and go, and what an incomplete run lacks has not been seen to vanish.
    per_member = {case.case_id for case in new.cases if case.for_each}
    dropped = _is_whole(new) and any(one.id.partition("[")[0] not in per_member for one in found.vanished)
    failed = found.regressions or found.new_skips or Verdict.FAIL in added or dropped
    objections = found.vanished or found.still_failing or Verdict.ERROR in added or found.passed_on_retry
    if failed or (strict and objections):
        return 1
    blocked = any(entry.blocking for entry in left_out(new))
    return 3 if blocked or Verdict.ERROR in added or not _is_whole(new) else 0
