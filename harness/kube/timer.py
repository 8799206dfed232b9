"""A deadline for what can have none of its own: a Deployment would only replace a pod that ran out of time."""

from harness.kube.cluster import Cluster
from harness.kube.objects import Object, name_of, uid_of
from harness.kube.permissions import may_make
from harness.kube.pod_spec import Program, as_template
from harness.kube.queues import Queues


def owned_by_timer(cluster: Cluster, manifest: Object) -> Object:
    """The manifest with an owner that takes it away after `timeouts.expiry`."""
    if cluster.rehearsal is None and not may_make(cluster.client, "Job", cluster.namespace):
        cluster.case.warnings.append(
            f"{manifest['kind']} {name_of(manifest)} had no deadline, since this user may not manage Jobs."
        )
        return manifest
    name, queue = cluster.name("timer"), Queues(cluster).if_required()
    timer = cluster.create(
        cluster.render(
            "timer",
            name,
            extra_labels=queue.labels() if queue else {},
            seconds=max(1, int(cluster.lifetime)),
            pod=as_template(cluster.pod_manifest(name, Program())),
        )
    )
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": name, "uid": uid_of(timer)}
    return manifest | {"metadata": manifest["metadata"] | {"ownerReferences": [owner]}}
