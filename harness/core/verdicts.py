"""Decides whether a case may run, and what its ending means."""

import traceback
from collections.abc import Mapping
from datetime import date
from pathlib import Path

from harness.core.capabilities import Capability, State, unknown
from harness.core.documents import nearest
from harness.core.errors import Failure, Inconclusive, Missing, Skip, UsageError
from harness.core.results import CaseResult, Verdict
from harness.core.run import CaseRun
from harness.core.secrets import redact_all
from harness.core.selection import Slot
from harness.core.target import Target
from harness.core.timeline import step

LIMITS_STEP = "Metrics are within the target's limits"


def blocker(
    slot: Slot, target: Target, capabilities: Mapping[str, Capability], blockers: Mapping[str, Capability]
) -> Failure | Inconclusive | Skip | None:
    """What keeps a case from running. A known absence outranks an unknown: it settles the matter."""
    needs = {
        str(need): capabilities.get(f"{need}[{slot.variant}]")
        or capabilities.get(need)
        or unknown(need, "no probe reported on it")
        for need in slot.spec.needs
    }
    if own := blockers.get(slot.spec.id):
        needs[own.name] = own
    for name, found in needs.items():
        if found.state is State.DEAD:
            return Failure(
                f"{name} is installed but dead: {found.evidence}", expected="working", observed="dead"
            )
        if found.state is State.ABSENT and name in target.capabilities:
            message = f"The target declares {name}, but it is absent: {found.evidence}"
            return Failure(message, expected="present", observed="absent")
    absent = [found for found in needs.values() if found.state is State.ABSENT]
    if absent:
        missing = "; ".join(dict.fromkeys(found.evidence for found in absent))
        remedy = " ".join(dict.fromkeys(found.remedy or "" for found in absent))
        return Skip(absent[0].why or Missing.ABSENT, missing, remedy)
    if unsure := [found for found in needs.values() if found.state is State.UNKNOWN]:
        names = ", ".join(found.name for found in unsure)
        causes = "; ".join(dict.fromkeys(found.evidence for found in unsure))
        return Inconclusive(f"Could not establish {names}: {causes}", code="unknown_capability")
    if slot.spec.for_each and slot.variant is None:
        return Skip(Missing.ABSENT, f"No {slot.spec.for_each} were found", "The case runs once for each.")
    return None


def check_limits(case: CaseRun) -> None:
    limits = case.target.limits.get(case.spec.id, {}) | case.target.limits.get(case.id, {})
    if not limits:
        return
    numbers = {name: value for name, value in case.timeline.metrics.items() if not isinstance(value, str)}
    with step(LIMITS_STEP):
        for name, limit in limits.items():
            key = f"limits.{case.spec.id}.{name}"
            if name not in numbers:
                raise Inconclusive(f"{key}: the case records no such figure. {nearest(name, numbers)}")
            value = numbers[name]
            if limit.max is not None and value > limit.max:
                _doubt_the_runner(case, name, value - limit.max)
                raise Failure(
                    f"{name} is {value:g}, above {key}.max", expected=f"<= {limit.max:g}", observed=value
                )
            if limit.min is not None and value < limit.min:
                raise Failure(
                    f"{name} is {value:g}, below {key}.min", expected=f">= {limit.min:g}", observed=value
                )


def _doubt_the_runner(case: CaseRun, metric: str, excess: float) -> None:
    """A time that the runner took includes any time for which the runner itself stood still."""
    stalled = case.stalls.seconds()
    if metric in case.timeline.timed_by_runner and stalled >= excess:
        raise Inconclusive(
            f"The runner stood still for {stalled:.1f} s, which may be why {metric} is {excess:.1f} s over its "
            "limit. Run it again on a runner that is less busy.",
            code="runner_stalled",
        )


def without_result(slot: Slot, reason: str, code: str = "no_result") -> CaseResult:
    spec = slot.spec
    return CaseResult(
        id=slot.id,
        title=spec.title,
        area=spec.area,
        summary=spec.summary,
        repeat=slot.repeat,
        verdict=Verdict.ERROR,
        reason=reason,
        reason_code=code,
    )


def verdict_of(ending: BaseException | None) -> Verdict:
    if ending is None:
        return Verdict.PASS
    if isinstance(ending, Failure):
        return Verdict.FAIL
    return Verdict.SKIP if isinstance(ending, Skip) else Verdict.ERROR


def _from_assert(explanation: str, source: str) -> Failure:
    """pytest explains an assert as its message, if any, then its values, then where each came from."""
    message, _, values = f"\n{explanation}".partition("\nassert ")
    if message.strip():
        return Failure(message.strip())
    claim, seen = source.removeprefix("assert "), values.partition("\n")[0]
    return Failure(f"`{claim}` does not hold: {seen}", expected=claim, observed=seen)


def _typed(case: CaseRun, ending: BaseException) -> Failure | Inconclusive | Skip:
    frames = traceback.extract_tb(ending.__traceback__)
    if type(ending) is AssertionError and frames and Path(frames[-1].filename) == case.spec.file:
        # An assert elsewhere guards the harness or a library, and says nothing about the platform.
        ending = _from_assert(str(ending), frames[-1].line or "")
    if isinstance(ending, Failure):
        return next(filter(None, (doubt() for doubt in case.doubts)), ending)
    if isinstance(ending, Inconclusive | Skip):
        return ending
    if isinstance(ending, KeyboardInterrupt):
        return Inconclusive("The run was interrupted.", code="interrupted")
    if isinstance(ending, UsageError):
        return Inconclusive(str(ending), code="bad_input")
    case.attach("traceback.txt", "".join(traceback.format_exception(ending)))
    return Inconclusive(f"The harness broke: {type(ending).__name__}: {ending}", code="harness")


def judge(case: CaseRun, ending: BaseException | None) -> CaseResult:
    """The result of a case that ended by this exception, or by none. Secrets are already removed."""
    timeline = case.timeline
    typed = _typed(case, ending) if ending else None
    result = without_result(Slot(case.spec, case.variant, case.repeat), str(typed or ""))
    result.verdict, result.reason_code = verdict_of(typed), None
    result.failed_step = timeline.failed_step if typed and not isinstance(typed, Skip) else None
    if isinstance(typed, Failure):
        result.expected = None if typed.expected is None else str(typed.expected)
        result.observed = None if typed.observed is None else str(typed.observed)
    elif typed:
        result.reason_code = typed.why if isinstance(typed, Skip) else typed.code
    result.seconds, result.steps, result.events = timeline.now(), timeline.steps, list(timeline.events)
    result.metrics, result.not_checked = timeline.metrics, timeline.not_checked
    _apply_waivers(case.target, result)
    return CaseResult.model_validate(redact_all(result.model_dump()))


def _apply_waivers(target: Target, result: CaseResult) -> None:
    for waiver in target.waivers:
        if waiver.case not in (result.id, result.case_id):
            continue
        matches = waiver.step == result.failed_step and (waiver.symptom or "") in result.reason
        if result.verdict is Verdict.PASS:
            result.warnings.append(f"It passed, so its waiver is not needed: {waiver.reason}")
        elif result.verdict is Verdict.FAIL and matches:
            if waiver.expiry and waiver.expiry < date.today():
                result.warnings.append(f"Its waiver expired on {waiver.expiry}: {waiver.reason}")
            else:
                link = f" ({waiver.link})" if waiver.link else ""
                result.verdict, result.reason_code, result.waiver_link = Verdict.KNOWN, "waived", waiver.link
                result.reason = f"Waived: {waiver.reason.rstrip('.')}{link}. {result.reason}"
