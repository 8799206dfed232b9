"""gVisor as an add-on of the lab's cluster, behind the RuntimeClass `gvisor`."""

import shutil
from pathlib import Path

from harness.core.capabilities import Need
from harness.lab.cluster.api import kube_object
from harness.lab.cluster.cluster import LabCluster
from harness.lab.install import go
from harness.lab.supervisor.components import AddOn
from harness.lab.supervisor.part import PartContext, Started

_RUNTIME = """
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runsc]
runtime_type = "io.containerd.runc.v2"
options = {BinaryName = "runsc-for-cri"}
"""


def install(ctx: PartContext) -> Path:
    return go.build("gvisor", Path(__file__).parent, ctx.say, title="gVisor", optimised=True) / "bin"


def start(cluster: LabCluster) -> Started:
    built = install(cluster.ctx)
    for node in cluster.nodes:
        (node.folder / "bin").mkdir(exist_ok=True)
        shutil.copy(built / "runsc", node.folder / "bin")
        Path(shutil.copy(Path(__file__).with_name("runsc-for-cri"), node.folder / "bin")).chmod(0o755)
        node.configure_containerd(_RUNTIME)
    cluster.apply([kube_object("node.k8s.io/v1", "RuntimeClass", "gvisor", handler="runsc")])
    return Started(target={"cluster": {"platform_services": True}})


COMPONENT = AddOn(GIVES=(Need.SANDBOX,), install=install, start=start)
