"""Kueue's controller manager: its configuration, and the ConfigMap that shows it."""

from pathlib import Path

import yaml

from harness.core.support.nested import merged
from harness.lab.cluster.api import Object, kube_object
from harness.lab.cluster.cluster import LabCluster
from harness.lab.install.programs import cached
from harness.lab.stacks.operator import StackOperator
from harness.lab.supervisor.part import STACKS, Say

CONVERTED = ("LocalQueue", "ClusterQueue", "Cohort", "Workload", "MultiKueueCluster")
_NAMESPACE = "kueue-system"
_CONCURRENT = (
    "Job.batch",
    "Pod",
    "JobSet.jobset.x-k8s.io",
    "TrainJob.trainer.kubeflow.org",
    "Workload.kueue.x-k8s.io",
)
_FRAMEWORKS = ["batch/job", "jobset.x-k8s.io/jobset", "trainer.kubeflow.org/trainjob", "pod", "deployment"]
_USUAL: Object = {
    "apiVersion": "config.kueue.x-k8s.io/v1beta2",
    "controller": {"groupKindConcurrency": dict.fromkeys(_CONCURRENT, 5)},
    "manageJobsWithoutQueueName": False,
    "integrations": {"frameworks": _FRAMEWORKS},
    "waitForPodsReady": {
        "timeout": "45s",
        "blockAdmission": False,
        "requeuingStrategy": {"backoffBaseSeconds": 5, "backoffMaxSeconds": 20},
    },
}
# What a host process needs, under any patch. Kueue exits if gates come both from its file and from a flag.
_FIXED: Object = {
    "namespace": _NAMESPACE,
    "internalCertManagement": {"enable": False},
    "featureGates": {"VisibilityOnDemand": False},
}


class KueueManager:
    def __init__(self, cluster: LabCluster) -> None:
        self._cluster = cluster
        self.operator = StackOperator(cluster, "kueue")

    def start(self, patch: Object | None) -> None:
        self.operator.link_certificates("etc/kueue/metrics/certs")
        self._configure(patch, publish=True)
        self._launch()

    def move_to_other_stack(self) -> str:
        """An upgrade as its manifests make one: the CRDs, then the controller and its webhooks."""
        other = next(stack for stack in STACKS if stack != self.operator.stack)
        self.operator = StackOperator(self._cluster, "kueue", other)
        for crd in self.operator.crds(CONVERTED):
            self._cluster.api.apply(crd)
        self._launch()
        return self.operator.version

    def _launch(self) -> None:
        operator = self.operator
        mounted = ["unshare", "--mount", "/bin/sh", "-ec", 'mount -n --bind etc /etc; exec "$0" "$@"']
        argv: list[str | Path] = (
            [*mounted, operator.program]
            if self._cluster.has_nodes
            else [_without_etc(operator.program, self._cluster.ctx.say)]
        )
        operator.launch(argv, restart_for=("jobset.x-k8s.io", "trainer.kubeflow.org", "autoscaling.x-k8s.io"))
        operator.finish_starting()

    def reconfigure(self, patch: Object | None = None, publish: bool = True) -> None:
        """Restarts Kueue with a JSON merge patch over its usual configuration."""
        self._configure(patch, publish=publish)
        try:
            self._cluster.daemons.start("kueue")
        except Exception:
            # A patch that Kueue refuses must not leave the lab without it.
            self._configure(None, publish=True)
            self._cluster.daemons.start("kueue")
            raise

    def _configure(self, patch: Object | None, *, publish: bool) -> None:
        shown = self.operator.configure(merged(_USUAL, _FIXED))
        real = self.operator.configure(merged(merged(_USUAL, patch or {}), _FIXED))
        data = {"controller_manager_config.yaml": yaml.safe_dump(real if publish else shown, sort_keys=False)}
        self._cluster.apply(
            [
                kube_object("v1", "Namespace", _NAMESPACE),
                kube_object("v1", "ConfigMap", "kueue-manager-config", _NAMESPACE, data=data),
            ]
        )


def _without_etc(kueue: Path, say: Say) -> Path:
    """A copy of Kueue that looks for its metrics certificate under `./etc`.

    No setting moves that path, and without root the lab can mount nothing on `/etc`.
    """

    def make(folder: Path) -> None:
        (folder / "kueue").write_bytes(
            kueue.read_bytes().replace(b"/etc/kueue/metrics/", b"etc//kueue/metrics/")
        )
        (folder / "kueue").chmod(0o755)

    return cached("kueue-without-root", [kueue.parents[1].name], make, say) / "kueue"
