"""LeaderWorkerSet's kind and probe."""

from harness.core.capabilities import Capability, Need
from harness.kube.api.discovery import Kind
from harness.kube.inspection import Controller, Inspection
from harness.kube.operator import Operator

GROUP = "leaderworkerset.x-k8s.io"
LEADER_WORKER_SET = Kind(
    "LeaderWorkerSet",
    GROUP,
    "leaderworkersets",
    wave=0,
    dependants=("Pod",),
    namesakes=("Service",),
    integration=f"{GROUP}/leaderworkerset",
)
_CONTROLLER = Controller("LWS", "LeaderWorkerSet", labelled=["lws"])


def _lws(inspection: Inspection) -> Capability:
    """The LeaderWorkerSet controller is installed, and is not seen to be dead."""
    return inspection.installed(Need.LWS, _CONTROLLER, "LeaderWorkerSet")


OPERATOR = Operator(
    kinds=[LEADER_WORKER_SET],
    speaks=lambda settings: {GROUP: ["v1"]},
    controllers=[_CONTROLLER],
    probes={Need.LWS: _lws},
)
