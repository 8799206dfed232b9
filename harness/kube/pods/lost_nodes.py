"""Tells a node that has stopped answering from a fault of the pods on it, or of the API server."""

from collections.abc import Sequence
from contextlib import suppress

from harness.core.errors import Inconclusive
from harness.kube.api.client import KubeError
from harness.kube.case.case_objects import CaseObjects
from harness.kube.pods.pod import Pod


def lost_node(cluster: CaseObjects, pods: Sequence[Pod]) -> Inconclusive | None:
    """Kubernetes marks a silent node only after the case's deadlines may have passed, so this asks each."""
    there = [pod for pod in pods if pod.node and not (pod.gone or pod.interrupted)]
    for node in dict.fromkeys(pod.node for pod in there):
        on_it = [pod for pod in there if pod.node == node]
        if sign := _marked_not_ready(cluster, on_it) or _silence(cluster, on_it):
            fates = [
                f"pod {pod.name} {'is terminating and cannot go' if pod.leaving else 'is out of reach'}"
                for pod in sorted(on_it, key=lambda pod: not pod.leaving)
            ]
            return Inconclusive(
                f"Node {node} has stopped answering, so {', and '.join(fates)}. {sign}", code="displaced"
            )
    return None


def _marked_not_ready(cluster: CaseObjects, pods: Sequence[Pod]) -> str | None:
    events = (event for pod in pods for event in cluster.warning_events.on(pod.name))
    marked = any(event.get("reason") == "NodeNotReady" for event in events)
    return "Kubernetes has marked it NotReady." if marked else None


def _silence(cluster: CaseObjects, pods: Sequence[Pod]) -> str | None:
    """A virtual node runs pods and serves no log, so a running pod counts only if its log has been read."""
    pod = next((pod for pod in pods if pod.leaving or not pod.log or pod.log.excerpt.size), None)
    if not pod:
        return None
    client, path = cluster.client.impatient(), cluster.path("Pod", pod.name)
    try:
        client.text(f"{path}/log", container=pod.container, limitBytes=1)
    except Inconclusive as error:
        with suppress(Inconclusive):  # then it is the server that is silent
            if isinstance(error, KubeError) and error.is_outage and client.get(path):
                return f"The API server answers, but cannot reach its kubelet: {error.words}"
    return None
