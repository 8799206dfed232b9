"""What stops single cases on a cluster that has their capabilities: a kind, a right, or an operator's rule."""

import shlex
from collections.abc import Sequence

from harness.core.capabilities import Capability, State, absent, unknown
from harness.core.cases.catalog import CaseSpec
from harness.core.errors import Missing
from harness.kube.api.discovery import UnknownKind
from harness.kube.api.rights import Right, denied, in_words
from harness.kube.inspection import Inspection
from harness.kube.operator import operators
from harness.kube.preflight.permissions import rights_for


def blockers_of(inspection: Inspection, cases: Sequence[CaseSpec]) -> dict[str, Capability]:
    blockers: dict[str, Capability] = {}
    needed: dict[str, set[Right]] = {}
    absences = {need for need, found in inspection.capabilities.items() if found.state is State.ABSENT}
    for case in cases:
        if not absences.isdisjoint(case.needs):
            continue  # no permission would let it run, so none is asked for
        try:
            rights = rights_for(case, inspection.settings, inspection.routes)
            needed[case.variant_id] = {right for right in rights if right.group in inspection.facts.served}
        except UnknownKind as error:
            blockers[case.variant_id] = absent(
                "kinds", str(error), "Install it, or correct the case's `creates`."
            )
    lacking = denied(inspection.client, set().union(*needed.values()))
    for case in cases:
        if missing := needed.get(case.variant_id, set()) & lacking:
            evidence = f"This user may not {in_words(missing)}"
            remedy = f"`mlconform doctor --rbac {shlex.quote(case.variant_id)}` prints the role."
            # Naming existing queues says that the rights are limited on purpose.
            if inspection.settings.queues:
                blockers[case.variant_id] = absent("permissions", evidence, remedy, Missing.NO_PERMISSION)
            else:
                blockers[case.variant_id] = unknown("permissions", f"{evidence}. {remedy}")
        elif found := next(filter(None, (one.blocker(inspection, case) for one in operators())), None):
            blockers.setdefault(case.variant_id, found)
    return blockers
