"""What `check` concludes from its findings."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from harness.queues import rules
from harness.queues.findings import Finding, Level, listed, unchecked
from harness.queues.model import shares
from harness.queues.model.setup import QueueSetup, Workload
from harness.queues.rule_ids import RuleId
from harness.queues.rules import acceptance
from harness.queues.rules.outcomes import Outcome, outcomes_of
from harness.queues.rules.schema import UNKNOWN_FIELD


@dataclass(frozen=True)
class SetupJudgement:
    """`kueue` is the release that judged, or None if the rules did alone. `outcomes` are those that it showed."""

    setup: QueueSetup
    found: Sequence[Finding]
    shares: list[shares.Share]
    kueue: str | None = None
    outcomes: Mapping[Workload, Outcome] | None = None

    @cached_property
    def findings(self) -> list[Finding]:
        """Each cause once, the gravest first, in the order of the files."""
        setup = self.setup
        stale = acceptance.stale(setup, self.found, observed=bool(self.kueue)) if setup.queues else ()

        def order(one: Finding) -> tuple[int, str, int]:
            file, line = one.ref.place if one.ref else (None, None)
            return list(Level).index(one.level), file or "", line or 0

        return sorted(as_told(setup, [*self.found, *stale]), key=order)

    def as_json(self) -> dict[str, Any]:
        setup, inventory = self.setup, self.setup.inventory
        outcomes = outcomes_of(setup, self.found) | dict(self.outcomes or {})
        jobs = [
            {
                "kind": one.job.obj.kind.name,
                "namespace": one.namespace,
                "name": one.job.obj.name,
                "part": one.job.part or None,
                "queue": one.queue and one.queue.name,
                "outcome": outcome.value,
            }
            for one, outcome in outcomes.items()
        ]
        return {
            "format_version": 1,
            "kueue": self.kueue,
            "release": setup.release.minor,
            "strict": setup.strict,
            "objects": sum(1 for _ in inventory) + len(inventory.others),
            "ignored": dict(sorted(inventory.ignored.items())),
            "findings": [one.as_json() for one in self.findings],
            "jobs": jobs,
        } | shares.as_json(setup, self.shares)


def as_told(setup: QueueSetup, found: Iterable[Finding]) -> list[Finding]:
    """With what the user accepts marked, and each cause once."""
    alike: dict[object, list[Finding]] = defaultdict(list)
    for one in {(one.ref, one.problem, one.about): acceptance.accepted(setup, one) for one in found}.values():
        alike[one.rule, one.level, one.accepted, one.cause or (one.ref, one.problem)].append(one)
    told = list(map(_as_one, alike.values()))
    particular = {(one.ref, one.level) for one in told if not one.general}
    failures = [(one.ref.obj, one) for one in told if one.ref and one.level == Level.FAILURE]
    # A field that is dropped makes the rest of its object look wrong.
    misread = {obj for obj, one in failures if UNKNOWN_FIELD in one.words}
    misled = {obj for obj, one in failures if one.rule == RuleId.MISSING_REFERENCE}

    def follows(one: Finding) -> bool:
        obj = one.ref and one.ref.obj
        if one.level == Level.NOT_CHECKED:
            return one.blocking and obj in misled
        if obj in misread and not one.rule.startswith((RuleId.REFUSED, "missing-")):
            return True
        return one.general and not particular.isdisjoint([(one.ref, Level.FAILURE), (one.ref, one.level)])

    return [one for one in told if not follows(one)]


def _as_one(alike: Sequence[Finding]) -> Finding:
    first = replace(max(alike, key=lambda one: one.size), general=all(one.general for one in alike))
    first_object, *objects = (one.about or (one.ref and one.ref.obj) for one in (first, *alike))
    others = listed(obj.title for obj in objects if obj and obj is not first_object)
    if first.level == Level.NOT_CHECKED:
        return replace(first, problem=f"{first.problem}, and likewise {others}") if others else first
    return replace(first, problem=f"{first.problem} The same goes for {others}.") if others else first


def findings_of(setup: QueueSetup, *chosen: rules.Rule) -> list[Finding]:
    return [one for rule in chosen for one in rule(setup)]


def _without_queues(setup: QueueSetup) -> Iterator[Finding]:
    why = "No ClusterQueue is among the files. Name the files or folders that hold your queues too."
    yield unchecked("Every rule", why)
    for workload in setup.workloads:
        if (workload.queue_label or workload.local or workload.job.opaque) and not workload.job.is_template:
            what = f"Whether {workload.title} is admitted"
            yield unchecked(what, "Its queue is not known.", workload.job.obj.at(), blocking=True)


def by_the_rules(setup: QueueSetup, assumed: list[Finding]) -> SetupJudgement:
    if not setup.queues:
        return SetupJudgement(setup, [*assumed, *_without_queues(setup)], [])
    found = assumed + findings_of(setup, *rules.FILES, *rules.AUDIT, *rules.FORECAST)
    return SetupJudgement(setup, found, [shares.share_of(setup, queue) for queue in setup.queues.values()])
