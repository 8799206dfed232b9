"""A run in a few sentences, for someone who did not start it: what was promised, what held, and what did not."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from harness.core.results import CaseResult, Verdict
from harness.report import wording
from harness.report.model import Promise, Report
from harness.report.outcome import counted
from harness.report.text import ENDINGS, one_line

_MOST_NAMED = 6
_LONGEST_REASON = 240

Claims = list[list[CaseResult]]  # the results of each case


@dataclass(frozen=True)
class Statement:
    heading: str
    text: str
    tone: str = ""
    case: CaseResult | None = None  # the one that it is about


def _listed(words: Iterable[str]) -> str:
    *first, last = unique = list(dict.fromkeys(words))
    if len(unique) > _MOST_NAMED:
        first, last = unique[: _MOST_NAMED - 1], f"{len(unique) - _MOST_NAMED + 1} more"
    return " and ".join(filter(None, (", ".join(first), last)))


def _limits(report: Report) -> list[Promise]:
    promises = report.contract.promises if report.contract else []
    return [promise for promise in promises if promise.case and promise.state != "not selected"]


def _promised(report: Report, claims: Claims) -> str:
    cases, areas = report.cases, [case.area for case in report.cases if case.area]
    if len(claims) == 1:
        text = cases[0].title
    else:
        text = counted(len(claims), "claim") + (f" about {_listed(areas)}" if areas else "")
    if any(case.for_each_kind and case.id != case.case_id for case in cases):
        kinds = dict.fromkeys(case.kind for case in cases if case.for_each_kind and case.kind)
        text += f", on {_listed(kinds) if len(kinds) <= _MOST_NAMED else f'{len(kinds)} kinds of work'}"
    if limits := _limits(report):
        text += f", within {counted(len(limits), 'limit')}"
    if names := [profile.name for profile in report.profiles]:
        text += f", for the profile{'s' * (len(names) > 1)} {_listed(names)}"
    return f"{text}."


def _passed(results: Iterable[CaseResult]) -> bool:
    return all(case.verdict is Verdict.PASS for case in results)


def _held(report: Report, claims: Claims) -> str:
    """A claim holds only if it does on every kind, node and repeat."""
    held, cases = [results for results in claims if _passed(results)], report.cases
    passes = sum(case.verdict is Verdict.PASS for case in cases)
    if not passes:
        text = "Nothing was seen to hold"
    elif len(cases) == 1:
        text = "It held" + (f" through {len(cases[0].steps)} steps" if cases[0].steps[1:] else "")
    elif len(claims) == 1:
        text = f"It held in {passes} of {len(cases)} results"
    elif len(held) == len(claims):
        text = f"All {len(claims)} claims held"
    else:
        text = f"{len(held)} of the {len(claims)} claims held"
        if some := sum(any(case.verdict is Verdict.PASS for case in results) for results in claims) - len(
            held
        ):
            text += f", and {some} more in some of {'its' if some == 1 else 'their'} results"
    if unchecked := sum(len(case.not_checked) for case in cases if case.verdict is Verdict.PASS):
        text += f", with {counted(unchecked, 'check')} left out"
    if flaky := [case.id for case in cases if case.flaky]:
        text += f"; {_listed(flaky)} passed only on a retry"
    if limits := _limits(report):
        kept = sum(promise.state == "kept" for promise in limits)
        text += f"; {kept} of {counted(len(limits), 'limit')} {'was' if kept == 1 else 'were'} kept"
    return f"{text}."


def _first_of(heading: str, cases: list[CaseResult], *, titled: bool) -> Statement:
    case, *others = cases
    title = f" (“{case.title}”)" if titled else ""
    where = f" at “{case.failed_step}”" if case.failed_step else ""
    why = one_line(case.reason.strip().removeprefix("Waived: ").partition("\n")[0], _LONGEST_REASON)
    text = f"{wording.label(case)}{title} {ENDINGS[case.verdict]}{where}{': ' * bool(why)}{why}"
    text += "" if text.endswith((".", "…")) else "."
    if others:
        text += f" Also: {_listed(map(wording.label, others))}."
    return Statement(heading, text, case.verdict, case)


def in_short(report: Report) -> Iterator[Statement]:
    by_case: dict[str, list[CaseResult]] = {}
    for case in report.cases:
        by_case.setdefault(case.case_id, []).append(case)
    if not (claims := list(by_case.values())):
        return
    yield Statement("Promised", _promised(report, claims))
    yield Statement("Held", _held(report, claims))
    groups = {
        "Failed": [case for case in report.cases if case.verdict is Verdict.FAIL],
        "Not judged": [case for case in report.cases if case.verdict is Verdict.ERROR],
        "Waived": [case for case in report.cases if case.verdict is Verdict.KNOWN],
        # A skip that fails the run comes first.
        "Skipped": sorted(
            (case for case in report.cases if case.verdict is Verdict.SKIP),
            key=lambda case: not wording.gate_objection(report, case),
        ),
    }
    yield from (
        _first_of(heading, cases, titled=len(claims) > 1) for heading, cases in groups.items() if cases
    )
