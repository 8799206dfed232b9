"""Finds the limits and waivers of a target that fit no case, metric or step."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date

from harness.core.cases import outline
from harness.core.cases.catalog import METRICS_FILE, CaseSpec
from harness.core.cases.declarations import label_of
from harness.core.cases.kinds import FAMILIES
from harness.core.cases.selection import Execution
from harness.core.support.documents import nearest, read_document
from harness.core.support.nested import Key, dotted
from harness.core.support.units import TEXT
from harness.core.target import Target
from harness.core.target.policy import Limit
from harness.core.verdicts import LIMITS_STEP


@dataclass(frozen=True)
class Mistake:
    """A limit or a waiver that cannot do what it was written for."""

    text: str
    certain: bool  # otherwise it is only a warning


def _in_limit(spec: CaseSpec, name: str, limit: Limit) -> Mistake | None:
    metrics = outline.metrics_of(spec)
    figures = [metric.text for metric in metrics if label_of(spec, metric.text).unit != TEXT]
    if not any(metric.matches(name) for metric in metrics):
        text = f"{spec.id} records no such metric. {nearest(name, figures) if figures else 'It has none.'}"
        if outline.is_self_contained(spec):
            return Mistake(text, True)
        return Mistake(f"{text} If a helper records it, declare {spec.id}.{name} in {METRICS_FILE}.", False)
    if label_of(spec, name).unit == TEXT:
        return Mistake(f"is text, which no limit can bound. {spec.id}'s figures: {', '.join(figures)}.", True)
    if limit.min is not None and limit.max is not None and limit.min > limit.max:
        return Mistake("has its min above its max, so it can never hold. Swap them.", True)
    return None


def _in_step(spec: CaseSpec, name: str) -> Mistake | None:
    steps = outline.steps_of(spec)
    if name == LIMITS_STEP or any(step.matches(name) for step in steps + outline.former_steps_of(spec)):
        return None
    hint = nearest(name, [f'"{text}"' for text in (*(step.text for step in steps), LIMITS_STEP)])
    return Mistake(f"{spec.id} has no such step. {hint}", outline.is_self_contained(spec))


def _in_id(result_id: str, specs: dict[str, CaseSpec], executions: Sequence[Execution]) -> Mistake | None:
    case_id, bracket, kind = result_id.partition("[")
    if case_id not in specs:
        return Mistake("must be one case's id, not a range or an area. Give each case its own.", True)
    if bracket and (family := specs[case_id].for_each_kind):
        kinds = FAMILIES[family].names()  # any can be named in a run, listed or not
        problem = f"{kind[:-1]!r} is not a {family} kind. {nearest(kind[:-1], kinds)}"
        return None if kind[:-1] in kinds else Mistake(problem, True)
    found = [execution.id for execution in executions if execution.spec.id == case_id]
    if bracket and found and result_id not in found:
        # A node may be away only for today.
        return Mistake(f"the target gives {case_id} no such variant. {nearest(result_id, found[:50])}", False)
    return None


def _mistakes(
    target: Target, specs: dict[str, CaseSpec], executions: Sequence[Execution]
) -> Iterator[tuple[str, Key, Mistake | None]]:
    for result_id, limits in target.limits.items():
        yield result_id, ("limits", result_id), _in_id(result_id, specs, executions)
        if spec := specs.get(result_id.partition("[")[0]):
            for name, limit in limits.items():
                yield result_id, ("limits", result_id, name), _in_limit(spec, name, limit)
    for number, waiver in enumerate(target.waivers):
        yield waiver.case, ("waivers", number, "case"), _in_id(waiver.case, specs, executions)
        if spec := specs.get(waiver.case.partition("[")[0]):
            yield waiver.case, ("waivers", number, "step"), _in_step(spec, waiver.step)
        if waiver.expiry and waiver.expiry < date.today():
            yield (
                waiver.case,
                ("waivers", number, "expiry"),
                Mistake("has passed. Renew or remove it.", False),
            )


def mistakes_in(
    target: Target,
    catalog: Sequence[CaseSpec],
    executions: Sequence[Execution] = (),
    *,
    only_those_run: bool = False,
) -> list[Mistake]:
    """Each begins with the file, the line and the key."""
    specs = {spec.id: spec for spec in catalog}
    passed_over = specs.keys() - {execution.spec.id for execution in executions} if only_those_run else set()
    found = [
        (key, mistake)
        for result_id, key, mistake in _mistakes(target, specs, executions)
        if mistake and result_id.partition("[")[0] not in passed_over
    ]
    where = read_document(target.file).where if found and target.file else dotted
    return [Mistake(f"{where(key)}: {mistake.text}", mistake.certain) for key, mistake in found]
