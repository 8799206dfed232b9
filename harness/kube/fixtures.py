"""The cluster's fixtures by name, for pytest and for `preview`."""

from typing import Any

from harness.core import registry
from harness.core.run import CaseRun
from harness.kube.api.client import KubeClient
from harness.kube.pods.cluster import Cluster


def enter(client: KubeClient, case: CaseRun) -> Cluster:
    """The cluster for a case, once the accelerators that it needs are its own."""
    cluster = Cluster(client, case)
    if case.spec.creates:
        cluster.set_up_run()
    cluster.lease_accelerators(case.spec.accelerators)
    return cluster


def build_fixture(name: str, cluster: Cluster) -> Any:
    return cluster.once(f"fixture {name}", lambda: registry.load(registry.CLUSTER_FIXTURES, name)(cluster))
