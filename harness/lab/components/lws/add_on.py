"""The LeaderWorkerSet controller as an add-on of the lab's cluster."""

from harness.core.capabilities import Need
from harness.lab.cluster.cluster import LabCluster
from harness.lab.stacks import build
from harness.lab.stacks.operator import StackOperator
from harness.lab.supervisor.components import AddOn
from harness.lab.supervisor.part import Started

_SETTINGS = {"apiVersion": "config.lws.x-k8s.io/v1alpha1", "internalCertManagement": {"enable": False}}


def start(cluster: LabCluster) -> Started:
    lws = StackOperator(cluster, "lws")
    lws.configure(_SETTINGS)
    lws.launch([lws.program, "--zap-log-level=info"])
    lws.finish_starting()
    return Started(info={"versions": {"lws": lws.version}})


COMPONENT = AddOn(
    GIVES=(Need.LWS,),
    install=lambda ctx: build.program(ctx, "lws"),
    crds=lambda cluster: StackOperator(cluster, "lws").crds(),
    start=start,
)
