"""Kueue's controller manager: its configuration, and the ConfigMap that shows it."""

from pathlib import Path

import yaml

from harness.lab.cluster.api import Object, kube_object
from harness.lab.cluster.cluster import LabCluster
from harness.lab.components.kueue.configuration import NAMESPACE, configuration
from harness.lab.stacks import build
from harness.lab.stacks.operator import StackOperator
from harness.lab.stacks.releases import RELEASES

# Kueue looks for the kinds of these groups ever more seldom, or only as it starts.
_LATE_GROUPS = (
    "jobset.x-k8s.io",
    "trainer.kubeflow.org",
    "kubeflow.org",
    "ray.io",
    "leaderworkerset.x-k8s.io",
    "autoscaling.x-k8s.io",
)


class KueueManager:
    def __init__(self, cluster: LabCluster) -> None:
        self._cluster = cluster
        self.operator = StackOperator(cluster, "kueue")
        self._patch: Object | None = None

    def crds(self) -> list[Object]:
        return self.operator.crds(RELEASES[self.operator.stack].converted)

    def start(self, patch: Object | None) -> None:
        self.operator.link_certificates("etc/kueue/metrics/certs")
        self._configure(patch, publish=True)
        self._launch()

    def move_to_other_stack(self) -> str:
        """An upgrade as its manifests make one: the CRDs, then the controller and its webhooks."""
        first = self._cluster.ctx.stack
        other = RELEASES[first].upgrades_to if self.operator.stack == first else first
        self.operator = StackOperator(self._cluster, "kueue", other)
        for crd in self.crds():
            self._cluster.api.apply(crd)
        self._configure(self._patch, publish=True)
        self._launch()
        return self.operator.version

    def _launch(self) -> None:
        operator = self.operator
        mounted = ["unshare", "--mount", "/bin/sh", "-ec", 'mount -n --bind etc /etc; exec "$0" "$@"']
        argv: list[str | Path] = (
            [*mounted, operator.program]
            if self._cluster.has_nodes
            else [build.kueue_without_root(operator.stack, self._cluster.ctx.say)]
        )
        operator.launch(argv, restart_for=_LATE_GROUPS)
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
        self._patch, api = patch, RELEASES[self.operator.stack].kueue_api
        shown = self.operator.configure(configuration(None, api))
        real = self.operator.configure(configuration(patch, api))
        data = {"controller_manager_config.yaml": yaml.safe_dump(real if publish else shown, sort_keys=False)}
        self._cluster.apply(
            [
                kube_object("v1", "Namespace", NAMESPACE),
                kube_object("v1", "ConfigMap", "kueue-manager-config", NAMESPACE, data=data),
            ]
        )
