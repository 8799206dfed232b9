"""Where production could not take an accelerator back from the run's pods, the run holds none unasked."""

import re
from collections.abc import Callable, Iterator

from harness.core.capabilities import Capability, Need, absent
from harness.core.cases.catalog import CaseSpec
from harness.core.errors import Missing
from harness.kube.inspection import Inspection
from harness.kube.operator import Offer
from harness.kube.operators.kubernetes import nodes

# A reason why production could not take an accelerator back, if there is one.
WHY_NOT_DISPLACED: Offer[Callable[[Inspection], str | None]] = Offer()
_HAMI_SHARE = re.compile("/gpu(alloc|cores|mem)")
# Cases with these needs settle how many accelerators they hold only as they run.
_TAKE_MANY = (Need.NODE_AUTOSCALER, "whole_nodes")


def holds_accelerators(case: CaseSpec) -> bool:
    return bool(case.accelerators) or any(need in case.needs for need in _TAKE_MANY)


def _under_hami(inspection: Inspection) -> str | None:
    cannot = "HAMi's scheduler cannot preempt"
    if (seen := inspection.once(nodes.if_visible)) is None:
        return f"This user may not list Nodes to see whether HAMi runs, and {cannot}"
    # A pool that has shrunk to nothing shows no node of HAMi's.
    settings = inspection.settings
    on_demand = settings.autoscaled and any(map(_HAMI_SHARE.search, settings.accelerator.resources))
    return cannot if on_demand or any(map(nodes.runs_hami, seen)) else None


def why_not_displaced(inspection: Inspection) -> str:
    """What would keep production from displacing the run's pods, or might. Empty if nothing would."""
    reasons = (ask(inspection) for ask in (_under_hami, *WHY_NOT_DISPLACED.given()))
    return "; ".join(filter(None, reasons))


def refusal(inspection: Inspection) -> Capability | None:
    if inspection.settings.accelerator.may_hold or not (why := inspection.once(why_not_displaced)):
        return None
    evidence = f"{why}, so production may be unable to take back an accelerator that the run holds"
    remedy = "Set cluster.accelerator.may_hold: true to accept that."
    return absent("holding", evidence, remedy, Missing.UNSAFE)


def explanation(inspection: Inspection) -> Iterator[str]:
    """For `init`, under `accelerator`."""
    if found := refusal(inspection):
        yield f"# {found.evidence}."
        yield "# Cases that hold one skip until you accept that:"
        yield "# may_hold: true"
