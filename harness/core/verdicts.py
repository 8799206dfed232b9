"""Decides whether a case may run, and what its ending means."""

import traceback
from collections.abc import Collection, Mapping
from datetime import date
from pathlib import Path

from harness.core.blame import blame
from harness.core.capabilities import Capability, State, unknown
from harness.core.cases.catalog import CaseSpec
from harness.core.cases.declarations import declared, label_of, upstream_faults
from harness.core.cases.selection import Execution
from harness.core.errors import Failure, Inconclusive, Missing, Skip, UsageError
from harness.core.results import Bounds, CaseResult, MetricLabel, Verdict, WaiverTerms
from harness.core.run import CaseRun
from harness.core.secrets import redact, redact_all
from harness.core.support.documents import nearest
from harness.core.support.files import is_out_of_room
from harness.core.support.units import amount, in_words, told_apart
from harness.core.target import Target
from harness.core.target.policy import Waiver
from harness.core.timeline import step
from harness.core.violations import Violations

LIMITS_STEP = "Metrics are within the target's limits"
Ending = Failure | Inconclusive | Skip
Probed = Mapping[str, Capability]


def blocker(execution: Execution, target: Target, capabilities: Probed, blockers: Probed) -> Ending | None:
    """What keeps a case from running. A known absence outranks an unknown: it settles the matter."""
    needs = {
        str(need): capabilities.get(f"{need}[{execution.variant}]")
        or capabilities.get(need)
        or unknown(need, "no probe reported on it")
        for need in execution.spec.needs
    }
    if own := blockers.get(execution.spec.variant_id):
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
    if execution.spec.for_each and execution.variant is None:
        return Skip(
            Missing.ABSENT, f"No {execution.spec.for_each} were found", "The case runs once for each."
        )
    return None


def limits_on(target: Target, result_id: str, kind: str | None = None) -> dict[str, Bounds]:
    """A variant's own limit on a metric takes the place of its case's."""
    case_id = result_id.partition("[")[0]
    names = dict.fromkeys([case_id, f"{case_id}[{kind}]" if kind else case_id, result_id])
    limits = {name: limit for each in names for name, limit in target.limits.get(each, {}).items()}
    return {name: Bounds(min=limit.min, max=limit.max) for name, limit in limits.items()}


def _limits_of(case: CaseRun) -> dict[str, Bounds]:
    return limits_on(case.target, case.id, case.spec.kind if case.spec.for_each_kind else None)


def _label(case: CaseRun, name: str) -> MetricLabel:
    timeline = case.timeline
    return label_of(case.spec, name, timeline.metrics.get(name), timed=name in timeline.timed_by_runner)


def _breach(case: CaseRun, name: str, value: float, bounds: Bounds) -> Failure:
    over = bounds.max is not None and value > bounds.max
    label, entry = _label(case, name), declared(case.spec, name)
    seen, limit = told_apart(value, (bounds.max if over else bounds.min) or 0, label.unit)
    claim = entry.says.replace("{}", seen) if entry and entry.says else f"{label.label} is {seen}"
    holders = reversed(dict.fromkeys([*case.spec.names, case.id]))
    holder = next(each for each in holders if name in case.target.limits.get(each, {}))
    key = f"limits.{holder}.{name}.{'max' if over else 'min'}"
    return Failure(
        f"{claim}; the {'limit' if over else 'least allowed'} is {limit} ({key}).",
        expected=f"at {'most' if over else 'least'} {limit}",
        observed=seen,
    )


def check_limits(case: CaseRun) -> None:
    """Every broken limit is named, and one that is surely broken outranks one that cannot be judged."""
    if not (limits := _limits_of(case)):
        return
    numbers = {name: value for name, value in case.timeline.metrics.items() if not isinstance(value, str)}
    broken: list[Failure] = []
    doubts: list[Inconclusive] = []
    for name, bounds in limits.items():
        if name not in numbers:
            hint = nearest(name, numbers) if numbers else "It recorded none."
            doubts.append(
                Inconclusive(f"limits.{case.spec.id}.{name}: the case records no such figure. {hint}")
            )
        elif not bounds.hold(value := numbers[name]):
            if bounds.max is not None and (doubt := _doubt_the_runner(case, name, value - bounds.max)):
                doubts.append(doubt)
            else:
                broken.append(_breach(case, name, value, bounds))
    with step(LIMITS_STEP):
        if len(broken) > 1:
            raise Failure("\n".join(map(str, broken)))
        if broken or doubts:
            raise (broken or doubts)[0]


def _doubt_the_runner(case: CaseRun, metric: str, excess: float) -> Inconclusive | None:
    """A time that the runner took includes any time for which the runner itself stood still."""
    stalled = case.stalls.seconds()
    if metric in case.timeline.timed_by_runner and 0 < excess <= stalled:
        return Inconclusive(
            f"{_label(case, metric).label} is {amount(excess, 's')} over its limit, but the runner itself stood "
            f"still for {amount(stalled, 's')}. Run it again on a runner that is less busy.",
            code="runner_stalled",
        )
    return None


def without_result(execution: Execution, reason: str, code: str = "no_result") -> CaseResult:
    spec = execution.spec
    return CaseResult(
        id=execution.id,
        title=spec.title,
        area=spec.area,
        summary=spec.summary,
        for_each=spec.for_each,
        scenario=spec.id,
        kind=spec.kind,
        for_each_kind=spec.varies_in,
        repeat=execution.repeat,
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


def _typed(case: CaseRun, ending: BaseException) -> Ending:
    frames = traceback.extract_tb(ending.__traceback__)
    if type(ending) is AssertionError and frames and Path(frames[-1].filename) == case.spec.file:
        # An assert elsewhere guards the harness or a library, and says nothing about the platform.
        ending = _from_assert(str(ending), frames[-1].line or "")
    if isinstance(ending, Failure):
        return next(filter(None, (doubt() for doubt in case.doubts)), None) or case.with_cause(ending)
    if isinstance(ending, Inconclusive | Skip):
        return ending
    if isinstance(ending, KeyboardInterrupt):
        return Inconclusive("The run was interrupted.", code="interrupted")
    if isinstance(ending, UsageError):
        return blame(ending)
    if isinstance(ending, OSError) and is_out_of_room(ending):
        case.unwritten.append(f"{ending.filename or 'a file'}: {ending.strerror}")
        return Inconclusive(f"The runner's own disk is full: {ending.strerror}.", code="runner_disk")
    case.attach("traceback.txt", "".join(traceback.format_exception(ending)))
    return blame(ending, case.spec.area_folder)


def _every_ending(case: CaseRun, typed: Ending | None) -> list[tuple[str, str | None, Ending]]:
    """Each with a heading and its step. The first gives the verdict, so what is waived comes last."""
    waivers = [waiver for waiver in case.target.waivers if not _has_expired(waiver)]
    standing, waived = [], []
    for name, each in case.timeline.violations.items():
        accepted = [words for words in each if any(_matches(one, case, name, words) for one in waivers)]
        if others := [words for words in each if words not in accepted]:
            standing.append(("Also failed", name, Violations(others)))
        if accepted:
            waived.append(("Also waived", name, Violations(accepted)))
    last = [("Then it ended", case.timeline.failed_step, typed)] if typed else []
    return [*standing, *last, *waived]


def judge(case: CaseRun, ending: BaseException | None) -> CaseResult:
    """The result of a case that ended by this exception, or by none. Secrets are already removed."""
    timeline = case.timeline
    endings = _every_ending(case, _typed(case, ending) if ending else None)
    _, failed_step, typed = endings[0] if endings else ("", None, None)
    result = without_result(Execution(case.spec, case.variant, case.repeat), str(typed or ""))
    result.verdict, result.reason_code = verdict_of(typed), None
    result.failed_step = None if isinstance(typed, Skip) else failed_step
    if isinstance(typed, Failure):
        result.expected = None if typed.expected is None else in_words(typed.expected)
        result.observed = None if typed.observed is None else in_words(typed.observed)
    elif typed:
        result.reason_code = typed.why if isinstance(typed, Skip) else typed.code
    result.seconds, result.steps, result.events = timeline.now(), timeline.steps, list(timeline.events)
    result.metrics, result.not_checked = timeline.metrics, timeline.not_checked
    result.labels = {name: _label(case, name) for name in timeline.metrics}
    result.limits, result.data = _limits_of(case), timeline.data
    result.stand_ins = stand_ins_among(case.target, case.parts, case.variant)
    _apply_waivers(case, result)
    for heading, name, other in endings[1:]:
        result.reason += f"\n{heading}" + (f" at '{name}'" if name else "") + f": {other}"
    return CaseResult.model_validate(redact_all(result.model_dump()))


def parts_of(spec: CaseSpec) -> set[str]:
    """What a case is sure to use, before it has run."""
    return {*spec.sections, *spec.needs}


def stand_ins_among(target: Target, parts: Collection[str], variant: str | None) -> list[str]:
    """`hotload` stands in for every variant, and `provider[vast]` for one."""
    return [name for name in target.stand_ins if name.removesuffix(f"[{variant}]") in parts]


def terms_of(waiver: Waiver) -> WaiverTerms:
    return WaiverTerms(**waiver.model_dump())


def _matches(waiver: Waiver, case: CaseRun, name: str | None, words: str) -> bool:
    return (
        waiver.case in (case.id, *case.spec.names)
        and waiver.step in [name, *case.timeline.former_names.get(name or "", [])]
        # It may have been typed, or copied from a masked report.
        and ((symptom := waiver.symptom or "") in words or redact(symptom) in redact(words))
    )


def _covers(waiver: Waiver, case: CaseRun, result: CaseResult) -> bool:
    return result.verdict is Verdict.FAIL and _matches(waiver, case, result.failed_step, result.reason)


def _has_expired(waiver: Waiver) -> bool:
    return waiver.expiry is not None and waiver.expiry < date.today()


def _apply_waivers(case: CaseRun, result: CaseResult) -> None:
    faults = upstream_faults(case.spec)
    result.upstream_fault = next((terms_of(fault) for fault in faults if _covers(fault, case, result)), None)
    for waiver in case.target.waivers:
        # A waiver for a whole `for_each` case is meant for a few of its many results.
        is_for_many = case.spec.for_each or (case.spec.variant and waiver.case == case.spec.id)
        is_its_own = waiver.case == result.id or (waiver.case in case.spec.names and not is_for_many)
        if result.verdict is Verdict.PASS and is_its_own:
            result.warnings.append(f"It passed, so its waiver is not needed: {waiver.reason}")
        elif _covers(waiver, case, result):
            if _has_expired(waiver):
                result.warnings.append(f"Its waiver expired on {waiver.expiry}: {waiver.reason}")
            else:
                link = f" ({waiver.link})" if waiver.link else ""
                result.verdict, result.reason_code, result.waiver_link = Verdict.KNOWN, "waived", waiver.link
                result.reason = f"Waived: {waiver.reason.rstrip('.')}{link}. {result.reason}"
                result.waiver = terms_of(waiver)
