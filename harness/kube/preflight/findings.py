"""Probes a cluster for some cases, through every operator."""

from collections.abc import Sequence
from dataclasses import asdict

from harness.core.capabilities import Capability, Need, section_of, unknown
from harness.core.cases.catalog import CaseSpec
from harness.core.driver import Findings
from harness.core.errors import Inconclusive, UsageError
from harness.kube.case.shared_objects import lease_is_live
from harness.kube.inspection import Inspection
from harness.kube.labels import RUN_LABEL
from harness.kube.objects import label
from harness.kube.operator import operators
from harness.kube.preflight.blockers import blockers_of


def findings_of(look: Inspection, cases: Sequence[CaseSpec]) -> Findings:
    wanted = [need for case in cases for need in (*case.needs, *case.prefers)] + list(
        look.target.capabilities
    )
    for need in wanted:
        if section_of(need) == "cluster":
            look.capability(need)
    for operator in operators():
        operator.inspect(look)
    lists, unlisted = _lists(look, cases)
    blockers = unlisted | blockers_of(look, cases)
    if most := max((case.accelerators for case in cases), default=0):
        look.identity["accelerators held"] = f"at most {most} by a case, {look.facts.accelerators} by the run"
    order: list[str] = [*Need, *look.capabilities]
    return Findings(
        capabilities=sorted(look.capabilities.values(), key=lambda found: order.index(found.name)),
        identity=look.identity,
        versions=look.facts.versions,
        blockers=blockers,
        facts={"cluster": asdict(look.facts)},
        warnings=look.warnings + _dead_runs(look),
        capacity=look.capacity,
        lists=lists,
    )


def _lists(look: Inspection, cases: Sequence[CaseSpec]) -> tuple[dict[str, list[str]], dict[str, Capability]]:
    """What each `for_each` names, and the cases whose list could not be had."""
    listers = {name: lister for one in reversed(operators()) for name, lister in one.lists.items()}
    lists, unlisted = {}, {}
    for case in cases:
        if name := case.for_each:
            if name not in listers:
                raise UsageError(
                    f"{case.file}: for_each={name!r} is no list. Choose from: {', '.join(listers)}."
                )
            try:
                lists[name] = look.once(listers[name])
            except Inconclusive as error:
                unlisted[case.id] = unknown(name, str(error))
    return lists, unlisted


def _dead_runs(look: Inspection) -> list[str]:
    try:
        leases = look.listed("Lease", look.settings.namespace, labelSelector=RUN_LABEL)
    except Inconclusive:
        return []  # only a courtesy: `sweep` reports a listing that fails
    dead = [
        label(lease, RUN_LABEL) for lease in leases if not lease_is_live(lease, look.client.server_time())
    ]
    return [f"The dead run {run} left objects in this cluster. See `mlconform sweep`." for run in dead]
