"""Findings that the user has accepted, by an annotation or for a whole check."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from harness.core.support.documents import nearest
from harness.kube.inventory.objects import NODE, FieldRef, KubeObject
from harness.queues.findings import Finding, Level, warning
from harness.queues.model.setup import QueueSetup
from harness.queues.rule_ids import RuleId

PREFIX = "accept.mlconform.dev/"
# The rules alone cannot show that one of these does not occur.
_OBSERVED = {
    *(RuleId.REFUSED, RuleId.NEVER_ADMITTED, RuleId.UNSCHEDULABLE, RuleId.QUEUE_INACTIVE, RuleId.STUCK_WORK),
    *(RuleId.INFERENCE_EVICTED, RuleId.INFERENCE_NOT_RESTORED),
}
_OF_NODES = {
    *(RuleId.UNSCHEDULABLE, RuleId.TOPOLOGY_NO_ROOM, RuleId.FLAVOR_WITHOUT_NODES),
    *(RuleId.QUOTA_BEYOND_NODES, RuleId.FLAVORS_SHARE_NODES),
}
_OF_FILES = {
    RuleId.BAD_CONFIGURATION,
    RuleId.NEXT_RELEASE,
    RuleId.NEVER_RESUMED,
    RuleId.MISSING_REFERENCE,
    RuleId.NO_GANG_RESTART,
}
# The same objects are judged in files, with and without the real programs, and on a cluster.
_OF_ONE_MODE = {RuleId.QUEUE_INACTIVE, RuleId.STUCK_WORK, RuleId.NOT_JUDGED, RuleId.NOT_CHECKED}


def _acceptances(obj: KubeObject) -> dict[str, FieldRef]:
    written = obj.at("metadata", "annotations")
    names = written.value if isinstance(written.value, dict) else ()
    return {name.removeprefix(PREFIX): written.at(name) for name in names if name.startswith(PREFIX)}


def _reason(ref: FieldRef) -> str:
    return ref.value.strip() if isinstance(ref.value, str) else ""


def _objects(finding: Finding) -> list[KubeObject]:
    return [obj for obj in (finding.about, finding.ref and finding.ref.obj) if obj]


def accepted(setup: QueueSetup, finding: Finding) -> Finding:
    """The finding, at the level ACCEPTED if its job, the object that it points at, or `--accept` says so."""
    written = (ref for obj in _objects(finding) if (ref := _acceptances(obj).get(finding.rule)))
    everywhere = f"--accept {finding.rule}" if finding.rule in setup.accepted else ""
    reason = next(filter(None, map(_reason, written)), everywhere)
    return replace(finding, level=Level.ACCEPTED, accepted=reason, blocking=False) if reason else finding


def _annotated(setup: QueueSetup) -> Iterator[KubeObject]:
    every = (*setup.inventory, *setup.inventory.others, *filter(None, [setup.settings.obj]))
    idle = {job.obj for job in setup.idle}
    # An operator copies annotations to what it makes.
    return (obj for obj in every if _acceptances(obj) and not (obj.owners or obj.has_ended or obj in idle))


def any_written(setup: QueueSetup) -> bool:
    return any(_annotated(setup))


def stale(setup: QueueSetup, found: Iterable[Finding], *, observed: bool) -> Iterator[Finding]:
    """Acceptances that accept nothing. `found` is all that was found, by the real programs too if `observed`."""
    occurring = {(one.rule, obj) for one in found for obj in (None, *_objects(one))}
    unjudged: Collection[RuleId] = (
        _OF_ONE_MODE
        | (set() if observed else _OBSERVED)
        | (set() if setup.inventory.of(NODE) and not setup.autoscaled else _OF_NODES)
        | (set() if setup.inventory.from_files else _OF_FILES)
        | (set(RuleId) if setup.inventory.unread else {RuleId.STALE_ACCEPTANCE})
    )
    for rule in setup.accepted:
        if (rule, None) not in occurring and rule not in unjudged:
            problem = f"--accept {rule} accepts nothing, since no such finding occurs."
            yield warning(None, problem, "Remove the option.", rule=RuleId.STALE_ACCEPTANCE)
    for obj in _annotated(setup):
        for name, ref in _acceptances(obj).items():
            if name not in list(RuleId):
                problem = f"There is no rule {name}, so this accepts nothing."
                fix = nearest(name, RuleId, "Remove it.")
            elif not _reason(ref):
                problem, fix = (
                    "An acceptance with no reason accepts nothing.",
                    "Write the reason as its value.",
                )
            elif (name, obj) not in occurring and name not in unjudged:
                problem, fix = f"It accepts {name}, which no longer occurs here.", "Remove it."
            else:
                continue
            yield warning(ref, problem, fix, rule=RuleId.STALE_ACCEPTANCE)
