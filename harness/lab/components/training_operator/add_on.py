"""The training operator as an add-on of the lab's cluster. It serves PyTorchJobs alone."""

import json
from pathlib import Path
from typing import Any

from harness.core.capabilities import Need
from harness.lab.cluster import images
from harness.lab.cluster.api import kube_object
from harness.lab.cluster.cluster import LabCluster
from harness.lab.install.programs import cached
from harness.lab.stacks import build
from harness.lab.stacks.operator import StackOperator
from harness.lab.supervisor.components import AddOn
from harness.lab.supervisor.part import Say, Started

_NAME, _NAMESPACE = "training-operator", "kubeflow"
# In the place of the operator's own, which needs the nslookup of alpine:3.10. Neither has a security context.
_INIT_CONTAINER = {
    "name": "init-pytorch",
    "image": images.PYTHON,
    "command": ["sh", "-c", "trap exit TERM; until nslookup {{.MasterAddr}} | grep Name:; do sleep 1; done"],
    "resources": {"requests": {"cpu": "50m", "memory": "10Mi"}, "limits": {"cpu": "100m", "memory": "20Mi"}},
}


def _with_relative_certificates(program: Path, say: Say) -> Path:
    """A copy that waits for its certificate under `./tmp`. No setting moves that path, which is the host's."""

    def make(folder: Path) -> None:
        moved = program.read_bytes().replace(b"/tmp/k8s-webhook-server/", b"tmp//k8s-webhook-server/")
        (folder / _NAME).write_bytes(moved)
        (folder / _NAME).chmod(0o755)

    return cached(_NAME, [program.parents[1].name], make, say) / _NAME


def crds(cluster: LabCluster) -> list[dict[str, Any]]:
    return [
        crd for crd in StackOperator(cluster, _NAME).crds() if crd["spec"]["names"]["kind"] == "PyTorchJob"
    ]


def start(cluster: LabCluster) -> Started:
    operator, say = StackOperator(cluster, _NAME), cluster.ctx.say
    # Its webhook listens on every address, so it runs only in the network that a lab with nodes has.
    if cluster.has_nodes:
        # It fills this Secret before it starts, though it then serves the lab's certificate.
        secret = kube_object("v1", "Secret", f"{_NAME}-webhook-cert", _NAMESPACE)
        cluster.apply([kube_object("v1", "Namespace", _NAMESPACE), secret])
        operator.link_certificates("tmp/k8s-webhook-server/serving-certs")
        (cluster.ctx.folder / "pytorch-init.json").write_text(json.dumps([_INIT_CONTAINER]))
        flags = [
            "--enable-scheme=pytorchjob",
            "--pytorch-init-container-template-file=pytorch-init.json",
            f"--webhook-server-port={operator.webhook_port}",
            f"--health-probe-bind-address=127.0.0.1:{operator.health_port}",
            "--metrics-bind-address=0",
            "--zap-log-level=info",
        ]
        operator.launch([_with_relative_certificates(operator.program, say), *flags])
        operator.finish_starting()
    return Started(info={"versions": {_NAME: operator.version}})


COMPONENT = AddOn(
    GIVES=(Need.TRAINING_OPERATOR,),
    ONLY_IF_NEEDED=True,
    install=lambda ctx: build.program(ctx, _NAME),
    crds=crds,
    start=start,
)
