"""JobSet's kind, probe and permissions."""

from collections.abc import Iterator

from harness.core.capabilities import Capability, Need
from harness.core.cases.catalog import CaseSpec
from harness.core.target.cluster import ClusterSection
from harness.kube.api.discovery import Kind
from harness.kube.api.rights import FOLLOW
from harness.kube.inspection import Controller, Inspection
from harness.kube.operator import Grant, Operator

GROUP = "jobset.x-k8s.io"
CONTROLLER = Controller("JobSet", "JobSet", labelled=["jobset"])
JOBSET = Kind(
    "JobSet",
    GROUP,
    "jobsets",
    wave=0,
    dependants=("Job", "Pod"),
    namesakes=("Service",),
    integration=f"{GROUP}/jobset",
)


def _jobset(inspection: Inspection) -> Capability:
    """JobSet is installed, and is not seen to be dead."""
    return inspection.installed(Need.JOBSET, CONTROLLER, "JobSet")


def _grants(case: CaseSpec, settings: ClusterSection) -> Iterator[Grant]:
    if "JobSet" in case.creates:
        yield Grant("Job", FOLLOW)


OPERATOR = Operator(
    kinds=[JOBSET],
    speaks=lambda settings: {GROUP: ["v1alpha2"]},
    controllers=[CONTROLLER],
    probes={Need.JOBSET: _jobset},
    grants=_grants,
)
