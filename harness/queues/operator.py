"""What judging a site's queues needs of a cluster, declared as any operator does."""

from collections.abc import Iterator

from harness.core.capabilities import Capability, Need, absent, present
from harness.core.cases.catalog import CaseSpec
from harness.core.errors import Missing
from harness.core.target.cluster import ClusterSection
from harness.kube.api.discovery import Kind
from harness.kube.inspection import Inspection
from harness.kube.inventory.objects import GroupKind
from harness.kube.operator import Grant, Operator
from harness.kube.operators.kueue import probes
from harness.kube.operators.kueue.config import blocks_admission
from harness.kube.state import kinds as state
from harness.queues.audit import REQUIRED
from harness.queues.keys import SiteQueueKeys
from harness.queues.model.setup import kinds_listed
from harness.queues.site_replay import PODLESS

_OF_STUCK_WORK = (GroupKind("", "PersistentVolumeClaim"), GroupKind("", "ServiceAccount"))


def _podless_workloads(inspection: Inspection) -> Capability:
    """A Workload that never becomes ready holds up nobody."""
    if (config := inspection.once(probes.configuration)) is None:
        return probes.kueue_config(inspection, PODLESS)
    if blocks_admission(config, inspection.facts.versions.get("kueue")):
        evidence = "With waitForPodsReady.blockAdmission, a Workload with no pods would stall every queue"
        return absent(PODLESS, evidence, "Run `mlconform check` on your manifests instead.", Missing.UNSAFE)
    return present(PODLESS, "Kueue does not hold up admission for a Workload that is not ready")


def _as_kind(kind: GroupKind) -> Kind:
    """No operator declares some of these, and a role is printed without asking a server."""
    name = kind.name.lower()
    plural = f"{name[:-1]}ies" if name.endswith("y") else f"{name}es" if name.endswith("s") else f"{name}s"
    return Kind(kind.name, kind.group, plural, kind.namespaced)


def _grants(case: CaseSpec, settings: ClusterSection) -> Iterator[Grant]:
    """Without an optional one, the rules on its kind are not checked."""
    if Need.KUEUE_CONFIG in case.needs:
        for kind in kinds_listed():
            yield Grant(_as_kind(kind), "list", everywhere=True, optional=kind not in REQUIRED)
        for kind in (*state.WORK, state.EVENT, *_OF_STUCK_WORK) if PODLESS not in case.needs else ():
            yield Grant(_as_kind(kind), "list get", everywhere=True, optional=True)


OPERATOR = Operator(
    keys=SiteQueueKeys,
    probes={PODLESS: _podless_workloads},
    grants=_grants,
)
