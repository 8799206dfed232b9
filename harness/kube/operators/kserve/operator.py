"""KServe's kind, probe, permissions and blocker."""

from collections.abc import Iterator

from harness.core.capabilities import Capability, Need, absent
from harness.core.cases.catalog import CaseSpec
from harness.core.errors import Missing
from harness.core.target.cluster import ClusterSection
from harness.kube.api.discovery import Kind
from harness.kube.inspection import Controller, Inspection
from harness.kube.operator import Grant, Operator

GROUP = "serving.kserve.io"
INFERENCE_SERVICE = Kind(
    "InferenceService",
    GROUP,
    "inferenceservices",
    wave=0,
    dependants=("Deployment", "Pod"),
    labels_reach=("Deployment", "Pod"),
    marks=(("Service", f"{GROUP}/inferenceservice"),),
)
_CONTROLLER = Controller(
    "KServe", "InferenceService", labelled=["kserve", "kserve-controller-manager"], named="kserve-controller"
)
_NAME_BEFORE_ITS_PART = len("mlc-123456789-1234-")


def part_that_fits(namespace: str) -> str | None:
    """KServe makes one DNS label of NAME-predictor-NAMESPACE, also for a service that is cluster-local."""
    # One character is kept for the digit of a second service.
    room = 63 - _NAME_BEFORE_ITS_PART - len(f"-predictor-{namespace}") - 1
    return next((part for part in ("predictor", "p") if len(part) <= room), None)


def _kserve(inspection: Inspection) -> Capability:
    """KServe is installed, and is not seen to be dead."""
    return inspection.installed(Need.KSERVE, _CONTROLLER, "InferenceService")


def _blocker(inspection: Inspection, case: CaseSpec) -> Capability | None:
    namespace = inspection.settings.namespace or ""
    if "InferenceService" in case.creates and not part_that_fits(namespace):
        evidence = (
            f"In cluster.namespace {namespace}, a predictor's host name would be over KServe's 63 characters"
        )
        return absent("host name", evidence, "Use a namespace of at most 31 characters.", Missing.UNSUPPORTED)
    return None


def _grants(case: CaseSpec, settings: ClusterSection) -> Iterator[Grant]:
    if "InferenceService" in case.creates:
        yield from (Grant("InferenceService", "patch"), Grant("Service", "get"))
    if Need.KUEUE_CONFIG in case.needs:
        yield Grant("InferenceService", "list", everywhere=True)


OPERATOR = Operator(
    kinds=[
        INFERENCE_SERVICE,
        Kind("ServingRuntime", GROUP, "servingruntimes", wave=1, version="v1alpha1"),
        Kind(
            "ClusterServingRuntime",
            GROUP,
            "clusterservingruntimes",
            namespaced=False,
            wave=1,
            version="v1alpha1",
        ),
    ],
    speaks=lambda settings: {GROUP: ["v1beta1"]},
    controllers=[_CONTROLLER],
    probes={Need.KSERVE: _kserve},
    blocker=_blocker,
    grants=_grants,
    harmless_warnings=["VirtualServiceCRDNotFound"],
)
