"""KubeRay as an add-on of the lab's cluster."""

import json
from pathlib import Path
from typing import Any

from harness.core.capabilities import Need
from harness.lab.cluster import images
from harness.lab.cluster.cluster import LabCluster
from harness.lab.cluster.daemons import Daemon
from harness.lab.install import go, manifests
from harness.lab.install.programs import cached
from harness.lab.supervisor.components import AddOn
from harness.lab.supervisor.part import PartContext, Started

_MODULE = "github.com/ray-project/kuberay/ray-operator"
_SOURCE = Path(__file__).parent


def install(ctx: PartContext) -> Path:
    """It needs newer Kubernetes libraries than the stacks have, so it shares none of their build."""
    return go.build(
        "kuberay", _SOURCE, ctx.say, title="KubeRay", files={"crds": (_MODULE, "config/crd/bases")}
    )


def crds(cluster: LabCluster) -> list[dict[str, Any]]:
    built = install(cluster.ctx)

    def make(folder: Path) -> None:
        files = (
            built / "crds" / f"ray.io_{plural}.yaml" for plural in ("rayclusters", "rayjobs", "rayservices")
        )
        found = manifests.parse(file.read_text() for file in files)
        for crd in found:
            crd["metadata"]["labels"] = {"app.kubernetes.io/version": f"v{go.versions(_SOURCE)[_MODULE]}"}
        (folder / "all.json").write_text(json.dumps(found))

    parsed = cached("manifests-kuberay", [built.name], make, cluster.ctx.say)
    return list(json.loads((parsed / "all.json").read_text()))


def start(cluster: LabCluster) -> Started:
    argv = [
        str(install(cluster.ctx) / "bin" / "ray-operator"),
        "--metrics-addr=0",
        "--health-probe-bind-address=0",
        "--enable-leader-election=false",
        "--reconcile-concurrency=4",
        "--use-kubernetes-proxy",  # a host process cannot resolve a dashboard's name
    ]
    env = {"KUBECONFIG": f"pki/{cluster.authority.kubeconfig('kuberay').name}"}
    cluster.daemons.run(
        "kuberay", Daemon(argv, lambda: cluster.daemons.logged("kuberay", "Starting workers"), env)
    )
    if cluster.has_nodes:
        cluster.load_image(images.archive(images.RAY, cluster.ctx.say))
    versions = {"kuberay": go.versions(_SOURCE)[_MODULE], "ray": images.RAY_RELEASE}
    return Started(target={"cluster": {"ray": {"image": images.RAY}}}, info={"versions": versions})


COMPONENT = AddOn(GIVES=(Need.KUBERAY,), ONLY_IF_NEEDED=True, install=install, crds=crds, start=start)
