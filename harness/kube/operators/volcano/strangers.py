"""Volcano's queues share one pool, so a case that reclaims could evict any preemptable pod on its nodes."""

from harness.core.support.nested import dig
from harness.kube.api.client import KubeClient
from harness.kube.labels import RUN_LABEL
from harness.kube.objects import Object, label, namespaced_name
from harness.kube.operators.volcano.names import GROUP_ANNOTATION, PREEMPTABLE, SCHEDULER_NAME

PODS = "/api/v1/pods"
KEY = "cluster.volcano.nodes"
REMEDY = f"Set {KEY} to the labels of nodes that run no other work of Volcano's."
_FALSE = ("0", "f", "F", "false", "False", "FALSE")  # as Go reads it


def selected_nodes(client: KubeClient, labels: dict[str, str]) -> list[Object]:
    selector = ",".join(f"{key}={value}" for key, value in labels.items())
    return list(client.items("/api/v1/nodes", labelSelector=selector))


def on_node(node: str) -> dict[str, str]:
    return {"fieldSelector": f"spec.nodeName={node},status.phase!=Succeeded,status.phase!=Failed"}


def at_risk(pod: Object, run_id: str = "") -> str | None:
    """Words on the pod, if it is somebody else's and Volcano may evict it."""
    annotations = dig(pod, "metadata", "annotations", default={})
    in_a_queue = GROUP_ANNOTATION in annotations or dig(pod, "spec", "schedulerName") == SCHEDULER_NAME
    spared = annotations.get(PREEMPTABLE, label(pod, PREEMPTABLE)) in _FALSE
    if not in_a_queue or spared or (run_id and label(pod, RUN_LABEL) == run_id):
        return None
    return f"Node {pod['spec']['nodeName']} runs the pod {namespaced_name(pod)}, which a reclaim could evict"
