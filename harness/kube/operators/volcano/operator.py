"""Volcano's kinds, probes, permissions and blockers."""

from collections.abc import Iterator

from harness.core.capabilities import Capability, Need, absent
from harness.core.cases.catalog import CaseSpec
from harness.core.errors import Missing
from harness.core.target.cluster import ClusterSection
from harness.kube.api.discovery import Kind
from harness.kube.inspection import Inspection
from harness.kube.operator import Grant, Operator
from harness.kube.operators.kubernetes import nodes
from harness.kube.operators.kubernetes.holding import WHY_NOT_DISPLACED
from harness.kube.operators.volcano import probes, strangers
from harness.kube.operators.volcano.keys import VolcanoKeys
from harness.kube.operators.volcano.names import COHORT, GROUP, NODES, PREEMPTS, RECLAIMS, VOLCANO

_NOT_DISPLACED = "Volcano gives another queue's accelerators to a job only by reclaim, whatever its priority"


def _inspect(inspection: Inspection) -> None:
    if inspection.settings.scheduler == VOLCANO:
        inspection.capacity = 1  # one case's queue would reclaim from another's


def _blocker(inspection: Inspection, case: CaseSpec) -> Capability | None:
    if NODES not in case.needs or not inspection.has(NODES):
        return None
    usable = inspection.once(probes.usable_nodes)
    if nodes.count(usable, inspection.settings.accelerator.resources) < case.accelerators:
        lack = f"fewer than {case.accelerators} accelerators"
    elif Need.TWO_NODES in case.needs and len(usable) < 2:
        lack = "one node, and this needs two"
    else:
        return None
    return absent(NODES, f"{strangers.KEY} selects {lack}", "Select more.", Missing.NOT_CONFIGURED)


def _grants(case: CaseSpec, settings: ClusterSection) -> Iterator[Grant]:
    if VOLCANO in case.needs:
        yield Grant("Queue", "patch")
    if NODES in case.needs:
        yield from (Grant("Node", "list"), Grant("Pod", "list watch", everywhere=True))
        namespace = settings.of(VolcanoKeys).volcano.namespace
        yield Grant("ConfigMap", "get", name=probes.USUAL_CONFIG_MAP, namespace=namespace, optional=True)


def _first_keys(inspection: Inspection) -> dict[str, str]:
    is_alone = GROUP in inspection.facts.served and not inspection.routes.serves("ClusterQueue")
    return {"scheduler": VOLCANO} if is_alone else {}


def _why_not_displaced(inspection: Inspection) -> str | None:
    return _NOT_DISPLACED if inspection.settings.scheduler == VOLCANO else None


def _first_target(inspection: Inspection) -> Iterator[str]:
    if inspection.settings.scheduler == VOLCANO:
        yield "scheduler: volcano"
        yield "# Cases that preempt or reclaim skip until you give them nodes that run no other work of Volcano's:"
        yield "# volcano: {nodes: {example.com/pool: trials}}"
    elif GROUP in inspection.facts.served:
        yield "# It has Volcano too. To test that in the place of Kueue:"
        yield "# scheduler: volcano"


OPERATOR = Operator(
    keys=VolcanoKeys,
    kinds=[
        Kind("PodGroup", GROUP, "podgroups", wave=1),
        # A queue whose parent has gone stops Volcano's scheduler for everybody.
        Kind("Queue", GROUP, "queues", namespaced=False, wave=2, parents=f"-{COHORT}"),
    ],
    speaks=lambda settings: {GROUP: ["v1beta1"]},
    controllers=[probes.CONTROLLER],
    probes={
        VOLCANO: probes.volcano,
        NODES: probes.own_nodes,
        PREEMPTS: probes.preempts,
        RECLAIMS: probes.reclaims,
    },
    inspect=_inspect,
    blocker=_blocker,
    grants=_grants,
    first_target=_first_target,
    first_keys=_first_keys,
    harmless_warnings=["Unschedulable"],  # its pods' conditions say the same
    offers=[WHY_NOT_DISPLACED.of(_why_not_displaced)],
)
