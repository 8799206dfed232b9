"""The cluster fixtures by name, for pytest and for `preview`."""

from collections.abc import Callable
from typing import Any

from harness.core.errors import Inconclusive
from harness.core.run import CaseRun
from harness.kube.audit import Audit
from harness.kube.client import KubeClient
from harness.kube.cluster import Cluster
from harness.kube.pods import Pods
from harness.kube.queues import Queues
from harness.kube.serving import Serving
from harness.kube.trainer import Trainer
from harness.kube.volume import SharedVolume

TOOLS: dict[str, Callable[[Cluster], Any]] = {
    "cluster": lambda cluster: cluster,
    "audit": Audit,
    "pods": Pods,
    "queues": Queues,
    "serving": Serving,
    "trainer": Trainer,
    "volume": SharedVolume,
}


def enter(client: KubeClient, case: CaseRun) -> Cluster:
    """The cluster for a case, once the accelerators that it needs are its own."""
    cluster = Cluster(client, case)
    if cluster.facts.sandbox_error and case.spec.creates:
        raise Inconclusive(
            f"The run could not prepare its place in the cluster: {cluster.facts.sandbox_error}"
        )
    cluster.lease_accelerators(case.spec.accelerators)
    return cluster
