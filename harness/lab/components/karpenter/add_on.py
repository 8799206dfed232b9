"""Karpenter as an add-on of the lab's cluster, with an empty pool of one-accelerator nodes."""

import json
from pathlib import Path
from typing import Any

from harness.core.capabilities import Need
from harness.lab.cluster.api import kube_object, path_of
from harness.lab.cluster.cluster import LabCluster
from harness.lab.cluster.daemons import Daemon
from harness.lab.install import go
from harness.lab.install.manifests import parse
from harness.lab.supervisor.components import AddOn
from harness.lab.supervisor.part import PartContext, Started

POOL = "simulated"
POOL_LIMITS = {"nvidia.com/gpu": "2"}
CONSOLIDATE_AFTER = "1s"
# It keeps other cases' pods off nodes that could not run them.
_TAINT = {"key": "lab.mlconform.dev/simulated", "effect": "NoSchedule"}
_STAND_IN = (
    "Karpenter is real, but its nodes are simulated by kwok: no machine starts, and no pod runs on them."
)
_OFFER = {"karpenter.sh/capacity-type": "on-demand", "topology.kubernetes.io/zone": "lab"}
_INSTANCE_TYPE = {
    "name": "g-1x",
    "architecture": "amd64",
    "operatingSystems": ["linux"],
    "resources": {"cpu": "4", "memory": "16Gi", "ephemeral-storage": "20Gi", "nvidia.com/gpu": "1"},
    "offerings": [
        {"Price": 1, "Requirements": [{"key": k, "operator": "In", "values": [v]} for k, v in _OFFER.items()]}
    ],
}


def install(ctx: PartContext) -> tuple[Path, Path]:
    """Both programs are named kwok, and they need different Kubernetes libraries."""
    here, module = Path(__file__).parent, "sigs.k8s.io/karpenter"
    definitions = {"crds/core": (module, "pkg/apis/crds"), "crds/kwok": (module, "kwok/apis/crds")}
    return (
        go.build("karpenter", here, ctx.say, title="Karpenter", files=definitions),
        go.build("kwok", here / "kwok", ctx.say, files={"stages": ("sigs.k8s.io/kwok", "kustomize/stage")}),
    )


def crds(cluster: LabCluster) -> list[dict[str, Any]]:
    return parse(file.read_text() for file in sorted(install(cluster.ctx)[0].glob("crds/*/*.yaml")))


def start(cluster: LabCluster) -> Started:
    if not cluster.nodes:  # it would listen on every address of the host
        return Started()
    ctx, (karpenter, kwok) = cluster.ctx, install(cluster.ctx)
    credential, health = cluster.authority.kubeconfig("karpenter"), ctx.free_port()
    # With no stage that makes a pod ready, none pretends to run.
    stages = ("node/fast/node-initialize", "node/heartbeat/node-heartbeat", "pod/fast/pod-delete")
    simulator = [
        str(kwok / "bin" / "kwok"),
        f"--kubeconfig={credential}",
        "--manage-nodes-with-label-selector=kwok.x-k8s.io/node=fake",
        *(f"--config={kwok / 'stages' / stage}.yaml" for stage in stages),
    ]
    work = {"KWOK_WORKDIR": str(ctx.folder / "kwok")}
    cluster.daemons.run(
        "kwok", Daemon(simulator, lambda: cluster.daemons.logged("kwok", "Watch nodes"), work)
    )
    (ctx.folder / "instance-types.json").write_text(json.dumps([_INSTANCE_TYPE]))
    argv = [
        str(karpenter / "bin" / "kwok"),
        "--instance-types-file-path=instance-types.json",
        "--disable-leader-election",
        "--batch-idle-duration=200ms",
        "--batch-max-duration=2s",
        f"--health-probe-port={health}",
        f"--metrics-port={ctx.free_port()}",
    ]
    node_class = {"group": "karpenter.kwok.sh", "kind": "KWOKNodeClass", "name": "default"}
    linux = {"key": "kubernetes.io/os", "operator": "In", "values": ["linux"]}
    pool = {
        "template": {"spec": {"nodeClassRef": node_class, "requirements": [linux], "taints": [_TAINT]}},
        "limits": POOL_LIMITS,
        "disruption": {"consolidationPolicy": "WhenEmpty", "consolidateAfter": CONSOLIDATE_AFTER},
    }
    cluster.apply(
        [
            kube_object("karpenter.kwok.sh/v1alpha1", "KWOKNodeClass", "default"),
            kube_object("karpenter.sh/v1", "NodePool", POOL, spec=pool),
        ]
    )
    answers = Daemon(
        argv, lambda: cluster.network.answers(health, "/readyz"), {"KUBECONFIG": str(credential)}
    )
    cluster.daemons.run("karpenter", answers)
    cluster.wait_for_condition(path_of("karpenter.sh/v1", "NodePool", name=POOL), "Ready", "karpenter")
    scale_test = {
        "node_selector": {"karpenter.sh/nodepool": POOL},
        "tolerations": [_TAINT | {"operator": "Exists"}],
        "max_nodes": 1,
        "accelerators_per_node": 1,
    }
    return Started(
        target={
            "cluster": {"scale_test": scale_test},
            "spending": {"max_usd": 100, "max_gpu_hours": 100},
            "stand_ins": {str(Need.NODE_AUTOSCALER): _STAND_IN},
        }
    )


COMPONENT = AddOn(GIVES=(Need.NODE_AUTOSCALER,), install=install, crds=crds, start=start)
