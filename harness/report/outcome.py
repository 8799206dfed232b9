"""From the cases' verdicts to the run's: each profile's verdict, the exit code and the headline."""

from collections import Counter
from collections.abc import Iterable

from harness.core.results import CaseResult, Verdict
from harness.report.contract import settle
from harness.report.left_out import NOTHING_TESTED, left_out, tested_nothing
from harness.report.model import ProfileResult, Report
from harness.report.requirements import requirements_of
from harness.report.text import ENDINGS

BEST_FIRST = (Verdict.PASS, Verdict.SKIP, Verdict.KNOWN, Verdict.ERROR, Verdict.FAIL)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def named(cases: Iterable[CaseResult], ids: Iterable[str]) -> list[CaseResult]:
    """The results that these ids name. An id without a variant names every variant."""
    wanted = set(ids)
    return [case for case in cases if not wanted.isdisjoint(case.names)]


def by_id(report: Report) -> dict[str, list[CaseResult]]:
    found: dict[str, list[CaseResult]] = {}
    for case in report.cases:
        found.setdefault(case.id, []).append(case)
    return found


def worst(repeats: list[CaseResult]) -> CaseResult:
    return max(repeats, key=lambda case: BEST_FIRST.index(case.verdict))


def _absent(report: Report, ids: list[str]) -> list[str]:
    """Ids with no result. Those that a shard lacks are another shard's to judge."""
    held = {name for case in report.cases for name in case.names}
    return [] if report.shard else [case_id for case_id in ids if case_id not in held]


def _judge(report: Report, profile: ProfileResult) -> None:
    failures = [f"{case_id} is required and did not run" for case_id in _absent(report, profile.required)]
    gaps = [f"{case_id} did not run" for case_id in _absent(report, profile.optional)]
    cases = named(report.cases, profile.required + profile.optional)
    for case in cases:
        if case.verdict in (Verdict.FAIL, Verdict.ERROR):
            failures.append(f"{case.id} {ENDINGS[case.verdict]}")
        elif case.verdict is Verdict.SKIP and named([case], profile.required):
            failures.append(f"{case.id} is required and was skipped")
        elif case.verdict is not Verdict.PASS:
            gaps.append(f"{case.id} {ENDINGS[case.verdict]}")
        if case.flaky:
            gaps.append(f"{case.id} is flaky: it passed only on a retry")
        if case.not_checked:
            gaps.append(f"{case.id} left out {counted(len(case.not_checked), 'check')}")
    failures += [f"Shard {shard} is missing" for shard in report.missing_shards]
    if not cases:
        gaps.append("This run holds none of its cases")
    profile.verdict = "failure" if failures else "partial" if gaps else "success"
    profile.reasons = list(dict.fromkeys(failures + gaps))


def is_untested(case: CaseResult) -> bool:
    """Whether `--strict` objects to a case that an ordinary run lets through."""
    return case.verdict in (Verdict.SKIP, Verdict.KNOWN) or bool(case.not_checked) or case.flaky


def required_ids(report: Report) -> list[str]:
    return [case_id for profile in report.profiles for case_id in profile.required]


def _unmet_requirements(report: Report) -> bool:
    required = required_ids(report)
    skipped = any(case.verdict is Verdict.SKIP for case in named(report.cases, required))
    return skipped or (report.finished and bool(_absent(report, required)))


def _exit_code(report: Report) -> int:
    verdicts = {case.verdict for case in report.cases}
    if report.interrupted:
        return 128 + report.interrupted
    if Verdict.FAIL in verdicts or _unmet_requirements(report):
        return 1
    if report.strict and any(map(is_untested, report.cases)):
        return 1
    nothing_ran = not report.cases and not report.shard
    unsure = Verdict.ERROR in verdicts or not report.finished or nothing_ran
    blocked = any(entry.blocking for entry in left_out(report))
    return 3 if unsure or blocked or report.leftovers or report.unwritten or report.troubles else 0


def worst_exit_code(codes: Iterable[int]) -> int:
    """An interruption outranks a failure, and a failure outranks "could not judge"."""
    return max(codes, key=lambda code: (code > 128, code == 1, code), default=0)


def conclude(report: Report) -> None:
    """Fill in all that follows from the cases. Call it again whenever they change."""
    for profile in report.profiles:
        _judge(report, profile)
    report.requirements = requirements_of(report)
    settle(report)
    report.exit_code = _exit_code(report)


def caveats(report: Report) -> list[str]:
    """What the counts alone would hide."""
    found = []
    if report.missing_shards:
        found.append(f"shard {' and '.join(report.missing_shards)} missing")
    if report.interrupted:
        found.append("the run was interrupted")
    elif not report.finished and not report.missing_shards:
        found.append("the run did not finish")
    if _unmet_requirements(report):
        found.append("a required case did not run")
    elif any(case.verdict is Verdict.SKIP or case.not_checked for case in report.cases):
        found.append(NOTHING_TESTED if tested_nothing(report) else "not everything was tested")
    if any(entry.blocking for case in report.cases for entry in case.not_checked):
        found.append("queued work was not judged")
    if objects := sum(not left.is_unknown for left in report.leftovers):
        found.append(f"{counted(objects, 'thing')} left behind")
    if any(left.is_unknown for left in report.leftovers):
        found.append("what was left behind is not known")
    if report.troubles:
        found.append("the harness had trouble of its own")
    if report.unwritten:
        found.append("the runner could not write to its disk")
    return found


def _tally(report: Report) -> str:
    counts, words = Counter(case.verdict for case in report.cases), ENDINGS | {Verdict.SKIP: "skipped"}
    pieces = [f"{counts[verdict]} {words[verdict]}" for verdict in words if counts[verdict]] or [
        "No case ran"
    ]
    if flaky := sum(case.flaky for case in report.cases):
        pieces.append(f"{flaky} flaky")
    if checks := sum(len(case.not_checked) for case in report.cases):
        pieces.append(f"{counted(checks, 'check')} left out")
    if report.not_selected:
        pieces.append(f"{counted(len(report.not_selected), 'case')} not selected")
    return ", ".join(pieces)


def headline(report: Report) -> str:
    """One true line, such as `3 passed, 1 skipped: not everything was tested`."""
    return ": ".join(filter(None, (_tally(report), "; ".join(caveats(report)))))
