"""Trainer and JobSet as an add-on of the lab's cluster."""

from typing import Any

from harness.core.capabilities import Need
from harness.lab.cluster.cluster import LabCluster
from harness.lab.cluster.images import PYTHON
from harness.lab.components.trainer.residents import OWN_RUNTIME, own_runtime, recovering
from harness.lab.stacks import build, releases
from harness.lab.stacks.operator import StackOperator
from harness.lab.supervisor.components import AddOn
from harness.lab.supervisor.part import PartContext, Started

_TRAINER = {
    "apiVersion": "config.trainer.kubeflow.org/v1alpha1",
    "certManagement": {"enable": False},
    "controller": {"groupKindConcurrency": {"TrainJob.trainer.kubeflow.org": 5}},
}
_JOBSET = {"apiVersion": "config.jobset.x-k8s.io/v1alpha1", "internalCertManagement": {"enable": False}}


def install(ctx: PartContext) -> None:
    for name in ("trainer", "jobset"):
        build.program(ctx, name)


def crds(cluster: LabCluster) -> list[dict[str, Any]]:
    return [crd for name in ("trainer", "jobset") for crd in StackOperator(cluster, name).crds()]


def start(cluster: LabCluster) -> Started:
    trainer, jobset = StackOperator(cluster, "trainer"), StackOperator(cluster, "jobset")
    trainer.link_certificates("tmp/k8s-webhook-server/serving-certs")
    trainer.configure(_TRAINER, certificates=None)
    trainer.launch()
    jobset.configure(_JOBSET)
    jobset.launch([jobset.program, "--zap-log-level=info"])
    trainer.finish_starting()
    jobset.finish_starting()
    cluster.add_residents(recovering(own_runtime(PYTHON)))
    versions = {"trainer": trainer.version, "jobset": jobset.version}
    own = {"name": OWN_RUNTIME, "checkpoint_dir": "/ckpt", "state_pattern": r"step=(\d+) loss=(\S+)"}
    target = {
        "cluster": {"own_runtime": own, "resume": {"two_nodes": True}, "recovery": {"own_job": True}},
        "waivers": [waiver for each in versions.items() for waiver in releases.waivers(*each)],
    }
    return Started(target=target, info={"versions": versions})


COMPONENT = AddOn(
    GIVES=(Need.TRAINER, Need.JOBSET, Need.OWN_RUNTIME),
    STANDARD=True,
    install=install,
    crds=crds,
    start=start,
)
