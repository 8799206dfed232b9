"""Probes a cluster for some cases, through every operator."""

from collections.abc import Sequence
from dataclasses import asdict

from harness.core.capabilities import Capability, Need, section_of, unknown
from harness.core.cases.catalog import CaseSpec
from harness.core.driver import Findings
from harness.core.errors import Inconclusive, UsageError
from harness.core.support.documents import nearest
from harness.kube.case.shared_objects import lease_is_live
from harness.kube.inspection import Inspection
from harness.kube.labels import RUN_LABEL
from harness.kube.objects import label
from harness.kube.operator import operators
from harness.kube.preflight.blockers import blockers_of


def findings_of(inspection: Inspection, cases: Sequence[CaseSpec]) -> Findings:
    wanted = [need for case in cases for need in (*case.needs, *case.prefers)]
    for need in (*wanted, *inspection.target.capabilities):
        if section_of(need) == "cluster":
            inspection.capability(need)
    for operator in operators():
        operator.inspect(inspection)
    lists, unlisted = _lists(inspection, cases)
    blockers = unlisted | blockers_of(inspection, cases)
    if most := max((case.accelerators for case in cases), default=0):
        held = f"at most {most} by a case, {inspection.facts.accelerators} by the run"
        inspection.identity["accelerators held"] = held
    order: list[str] = [*Need, *inspection.capabilities]
    return Findings(
        capabilities=sorted(inspection.capabilities.values(), key=lambda found: order.index(found.name)),
        identity=inspection.identity,
        versions=inspection.facts.versions,
        blockers=blockers,
        facts={"cluster": asdict(inspection.facts)},
        warnings=inspection.warnings + _dead_runs(inspection),
        capacity=inspection.capacity,
        lists=lists,
    )


def _lists(
    inspection: Inspection, cases: Sequence[CaseSpec]
) -> tuple[dict[str, list[str]], dict[str, Capability]]:
    """What each `for_each` names, and the cases whose list could not be had."""
    listers = {name: lister for one in reversed(operators()) for name, lister in one.lists.items()}
    lists, unlisted = {}, {}
    for case in cases:
        if name := case.for_each:
            if name not in listers:
                raise UsageError(f"{case.file}: for_each={name!r} is no list. {nearest(name, listers)}")
            try:
                lists[name] = inspection.once(listers[name])
            except Inconclusive as error:
                unlisted[case.id] = unknown(name, str(error))
    return lists, unlisted


def _dead_runs(inspection: Inspection) -> list[str]:
    try:
        leases = inspection.listed("Lease", inspection.settings.namespace, labelSelector=RUN_LABEL)
    except Inconclusive:
        return []  # only a courtesy: `sweep` reports a listing that fails
    now = inspection.client.server_time()
    dead = [label(lease, RUN_LABEL) for lease in leases if not lease_is_live(lease, now)]
    return [f"The dead run {run} left objects in this cluster. See `mlconform sweep`." for run in dead]
