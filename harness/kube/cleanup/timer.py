"""A deadline for what can have none of its own: a Deployment would only replace a pod that ran out of time."""

from harness.kube.api.rights import MAKE, may
from harness.kube.objects import Object, name_of, uid_of
from harness.kube.pods.cluster import Cluster
from harness.kube.pods.spec import Program, as_template


def owned_by_timer(cluster: Cluster, manifest: Object) -> Object:
    """The manifest with an owner that takes it away after `timeouts.expiry`. Declare "Job as a timer"."""
    if not may(cluster.client, MAKE, cluster.routes.kind("Job"), cluster.namespace):
        cluster.case.warnings.append(
            f"{manifest['kind']} {name_of(manifest)} had no deadline, since this user may not manage Jobs."
        )
        return manifest
    name = cluster.name("timer")
    pod = as_template(cluster.pod_manifest(name, Program()))
    timer = cluster.create(cluster.render("timer", name, seconds=max(1, int(cluster.lifetime)), pod=pod))
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": name, "uid": uid_of(timer)}
    return manifest | {"metadata": manifest["metadata"] | {"ownerReferences": [owner]}}
