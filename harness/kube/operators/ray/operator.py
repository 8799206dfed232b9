"""KubeRay's kinds, probe and permissions."""

from collections.abc import Iterator
from dataclasses import dataclass

from harness.core.capabilities import Capability, Need, State, absent, present
from harness.core.cases.catalog import CaseSpec
from harness.core.errors import Missing
from harness.core.target.cluster import ClusterSection
from harness.kube.api.discovery import Kind
from harness.kube.api.rights import FOLLOW
from harness.kube.inspection import Controller, Inspection
from harness.kube.operator import Grant, Operator
from harness.kube.operators.ray.keys import RayKeys

GROUP = "ray.io"
_CONTROLLER = Controller("KubeRay", "RayJob", labelled=["kuberay", "kuberay-operator"], named="operator")
_OF_JOB, _OF_CLUSTER = "ray.io/originated-from-cr-name", "ray.io/cluster"
RAY_JOB = Kind(
    "RayJob",
    GROUP,
    "rayjobs",
    wave=0,
    dependants=("RayCluster", "Pod"),
    marks=(("Job", _OF_JOB), ("Service", _OF_JOB), ("Service", _OF_CLUSTER), ("Secret", _OF_CLUSTER)),
    integration=f"{GROUP}/rayjob",
)


@dataclass(slots=True)
class RayFacts:
    has_tokens: bool = True  # whether a RayCluster has `authOptions`


def _kuberay(inspection: Inspection) -> Capability:
    """KubeRay is installed, is not seen to be dead, and can put a Ray cluster behind a token."""
    found = inspection.installed(Need.KUBERAY, _CONTROLLER, "RayJob")
    if found.state is not State.PRESENT:
        return found
    has_tokens = '"authOptions":' in inspection.client.text(f"/openapi/v3/apis/{GROUP}/v1")
    inspection.facts.of(RayFacts).has_tokens = has_tokens
    if has_tokens or inspection.settings.of(RayKeys).ray.may_run_unauthenticated:
        return present(
            Need.KUBERAY, f"{found.evidence}, with{'' if has_tokens else 'out'} tokens", found.version
        )
    return absent(
        Need.KUBERAY,
        "This KubeRay has no authOptions, so whoever reaches a Ray pod could run code in it",
        "Upgrade KubeRay and its CRDs, or set cluster.ray.may_run_unauthenticated.",
        Missing.UNSAFE,
    )


def _grants(case: CaseSpec, settings: ClusterSection) -> Iterator[Grant]:
    if "RayJob" in case.creates:
        yield Grant("RayCluster", FOLLOW)
        # No printed role lists Secrets, which would show everybody's.
        yield from (Grant(kind, FOLLOW, optional=True) for kind in ("Job", "Service"))


OPERATOR = Operator(
    keys=RayKeys,
    kinds=[RAY_JOB, Kind("RayCluster", GROUP, "rayclusters")],
    speaks=lambda settings: {GROUP: ["v1"]},
    controllers=[_CONTROLLER],
    probes={Need.KUBERAY: _kuberay},
    grants=_grants,
    # The RayJob's status says the same, and C18 submits such a job on purpose.
    harmless_warnings=["InvalidRayJobMetadata"],
)
