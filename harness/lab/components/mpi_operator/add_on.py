"""The MPI operator as an add-on of the lab's cluster."""

from harness.core.capabilities import Need
from harness.lab.cluster import images
from harness.lab.cluster.cluster import LabCluster
from harness.lab.stacks import build
from harness.lab.stacks.operator import StackOperator
from harness.lab.supervisor.components import AddOn
from harness.lab.supervisor.part import Started

_NAME = "mpi-operator"


def start(cluster: LabCluster) -> Started:
    operator = StackOperator(cluster, _NAME)
    # It listens on port 8080 of every address, so it runs only in the network that a lab with nodes has.
    if cluster.has_nodes:
        flags = ["--lock-namespace=kube-system", "--kube-api-qps=100", "--kube-api-burst=200"]
        operator.launch(
            [operator.program, *flags], ready=lambda: cluster.daemons.logged(_NAME, "Started workers")
        )
        operator.finish_starting()
        cluster.load_image(images.archive(images.MPI, cluster.ctx.say))
    target = {"cluster": {"mpi": {"image": images.MPI}}}
    return Started(target=target, info={"versions": {_NAME: operator.version}})


COMPONENT = AddOn(
    GIVES=(Need.MPI_OPERATOR,),
    ONLY_IF_NEEDED=True,
    install=lambda ctx: build.program(ctx, _NAME),
    crds=lambda cluster: StackOperator(cluster, _NAME).crds(),
    start=start,
)
