"""Holds each promise and each waiver of the target against the run's results."""

from collections.abc import Iterator

from harness.core.capabilities import State
from harness.core.results import CaseResult, Verdict, WaiverTerms
from harness.core.support.units import guessed_label
from harness.report.model import Contract, Promise, PromiseState, Report, WaiverOutcome, WaiverState

_CAPABILITY: dict[State, PromiseState] = {State.PRESENT: "kept", State.UNKNOWN: "not measured"}


def _limits(case: CaseResult) -> Iterator[Promise]:
    for metric, bounds in case.limits.items():
        label, value = case.labels.get(metric) or guessed_label(metric), case.metrics.get(metric)
        state: PromiseState = "not measured"
        if value is not None and not isinstance(value, str):
            # A time over its limit says nothing if the runner itself stood still.
            doubted = case.reason_code == "runner_stalled"
            state = "kept" if bounds.hold(value) else "not measured" if doubted else "broken"
        limit = label.model_dump() | bounds.model_dump()
        yield Promise(case=case.id, name=metric, measured=value, state=state, **limit)


def _promises(report: Report, contract: Contract) -> Iterator[Promise]:
    for name in contract.capabilities:
        states = [found.state for found in report.capabilities if found.name.partition("[")[0] == name]
        worst = next((state for state in states if state is not State.PRESENT), next(iter(states), None))
        state = _CAPABILITY.get(worst, "broken") if worst else "not selected"
        yield Promise(name=name, label=f"Capability {name}", measured=worst, state=state)
    for case in report.cases:
        yield from _limits(case)
    ran = {name for case in report.cases for name in case.names}
    for case_id, limits in contract.limits.items():
        for metric, limit in limits.items() if case_id not in ran else ():
            yield Promise(case=case_id, name=metric, state="not selected", **limit.model_dump())


def _state(report: Report, terms: WaiverTerms) -> WaiverState:
    cases = [case for case in report.cases if terms.case in case.names]
    if any(case.waiver == terms for case in cases):
        return "applied"
    if terms.expiry and terms.expiry < report.started.date():
        return "expired"
    if not cases:
        return "not selected"
    return "not needed" if all(case.verdict is Verdict.PASS for case in cases) else "did not match"


def settle(report: Report) -> None:
    if contract := report.contract:
        contract.promises = list(_promises(report, contract))
        contract.waivers = [
            WaiverOutcome(terms=each.terms, state=_state(report, each.terms)) for each in contract.waivers
        ]
