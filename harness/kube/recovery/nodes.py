"""Which nodes may be cordoned or stopped, and how one is put back."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from harness.core.driver import Found
from harness.core.errors import Failure, Inconclusive
from harness.core.ownership.ledger import Ledger, LedgerEntry
from harness.core.ownership.names import Owner, is_run_id
from harness.core.secrets import redact
from harness.core.support.nested import dig
from harness.core.support.text import shortened
from harness.core.target import Target
from harness.core.target.cluster import ClusterSection
from harness.core.waiting import poll
from harness.kube.api.client import KubeClient
from harness.kube.api.kubeconfig import only_context
from harness.kube.case.command import run_command
from harness.kube.case.refusals import unless_forbidden
from harness.kube.labels import CORDON
from harness.kube.objects import Object, condition, label, name_of, namespaced_name
from harness.kube.training.keys import DisposableNodes, ResumeKeys

NODES = "/api/v1/nodes"
KEY = "cluster.recovery.nodes"
# The run's own label would make the node the run's to delete.
CORDONED_BY, UNTIL, STOPPED = (
    f"mlconform.dev/{name}" for name in ("cordoned-by", "cordoned-until", "stopped")
)
_CONTROL_PLANE = tuple(f"node-role.kubernetes.io/{role}" for role in ("control-plane", "master", "etcd"))
_KARPENTER = ("karpenter.sh/nodepool", "karpenter.sh/provisioner-name")
_NO_SCALE_DOWN = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
_AUTOSCALER_STATUS = "/api/v1/namespaces/kube-system/configmaps/cluster-autoscaler-status"
_OUT_OF_USE = tuple(f"node.kubernetes.io/{name}" for name in ("unreachable", "not-ready", "unschedulable"))


def consent(settings: ClusterSection) -> DisposableNodes | None:
    recovery = settings.of(ResumeKeys).recovery
    return recovery.nodes if recovery else None


def for_node(command: Sequence[str], node: str) -> list[str]:
    return [word.replace("{node}", node) for word in command]


class NodeGuard:
    """`ours` are the labels of the pods that may be on a node."""

    def __init__(self, client: KubeClient, settings: ClusterSection, ours: dict[str, str]) -> None:
        allowed = consent(settings)
        assert allowed
        self._client, self._ours, self._selector = client, ours, allowed.selector
        self._autoscaled = True
        with unless_forbidden():
            self._autoscaled = settings.autoscaled or bool(client.get(_AUTOSCALER_STATUS))

    def selected(self) -> list[Object]:
        selector = ",".join(f"{key}={value}" for key, value in self._selector.items())
        return list(self._client.items(NODES, labelSelector=selector))

    def objection(self, node: Object) -> str | None:
        """Why the node must be left alone."""
        labels = dig(node, "metadata", "labels", default={})
        if not self._selector.items() <= labels.items():
            return f"{KEY}.selector does not select it"
        if labels.keys() & _CONTROL_PLANE:
            return "it is of the control plane"
        if labels.keys() & _KARPENTER:
            return "Karpenter manages it"
        if self._autoscaled and dig(node, "metadata", "annotations", _NO_SCALE_DOWN) != "true":
            return f"an autoscaler may manage it, and it lacks the annotation {_NO_SCALE_DOWN}: true"
        if dig(node, "spec", "unschedulable") or not condition(node, "Ready"):
            return "it is cordoned or not ready"
        return self.other_work(name_of(node))

    def other_work(self, node: str) -> str | None:
        pods = self._client.items("/api/v1/pods", fieldSelector=f"spec.nodeName={node}")
        other = next(filter(self._is_other_work, pods), None)
        return f"it runs the pod {namespaced_name(other)}" if other else None

    def _is_other_work(self, pod: Object) -> bool:
        owners = {one["kind"] for one in dig(pod, "metadata", "ownerReferences", default=[])}
        # GKE runs kube-proxy as a static pod, where others have a DaemonSet.
        of_the_node = "DaemonSet" in owners or ("Node" in owners and name_of(pod).startswith("kube-proxy-"))
        ours = bool(self._ours) and all(label(pod, key) == value for key, value in self._ours.items())
        return not (of_the_node or ours or dig(pod, "status", "phase") in ("Succeeded", "Failed"))


def cordon_entry(client: KubeClient, node: str, run_id: str, case_tag: str = "") -> LedgerEntry:
    ref = {"path": f"{NODES}/{node}", "run": run_id, "stopped": False}
    undo = {"before": {"spec": {"unschedulable": None}}, "after": {"spec": {"unschedulable": True}}}
    return LedgerEntry("cluster", client.access.server, CORDON, node, ref, case_tag, undo=undo)


def stopped(entry: LedgerEntry) -> LedgerEntry:
    return replace(entry, ref=entry.ref | {"stopped": True})


def find_cordoned(client: KubeClient) -> Iterator[Found]:
    """By their labels, for a run whose ledger went with its runner."""
    for node in client.items(NODES, labelSelector=CORDONED_BY):
        if is_run_id(run_id := label(node, CORDONED_BY)) and label(node, UNTIL).isdigit():
            yield Found(cordon_entry(client, name_of(node), run_id), Owner(run_id, int(label(node, UNTIL))))


def put_back(client: KubeClient, target: Target, entry: LedgerEntry) -> None:
    """Starts the node if it may have been stopped, uncordons it, and returns once it takes pods."""
    path, deadline = entry.ref["path"], target.deadline("cluster.node_start")

    def read() -> Object:
        return client.get(path) or {}

    def state(node: Object) -> str:
        taints = [one["key"] for one in dig(node, "spec", "taints", default=[]) if one["key"] in _OUT_OF_USE]
        return ", ".join(taints or ([] if condition(node, "Ready") else ["not ready" if node else "no Node"]))

    node = read()
    is_marked = label(node, CORDONED_BY) == entry.ref["run"]
    try:
        # A cloud may delete the Node of a machine that is off, and its marks with it.
        if (is_marked and label(node, STOPPED)) or (entry.ref["stopped"] and not is_marked):
            _start(target, entry, node)
            poll(
                f"node {entry.name} to be ready",
                read,
                lambda now: condition(now, "Ready"),
                deadline,
                describe=state,
            )
        if is_marked:
            marks = dict.fromkeys((CORDONED_BY, UNTIL, STOPPED))
            client.send("PATCH", path, {"metadata": {"labels": marks}, "spec": {"unschedulable": None}})
            poll(
                f"node {entry.name} to take pods", read, lambda now: not state(now), deadline, describe=state
            )
    except Failure as failure:
        raise Inconclusive(str(failure)) from None


def _start(target: Target, entry: LedgerEntry, node: Object) -> None:
    settings, run_id = target.cluster, entry.ref["run"]
    assert settings
    if not ((allowed := consent(settings)) and allowed.start_command):
        raise Inconclusive(f"it was stopped, and the target has no {KEY}.start_command")
    if node and not allowed.selector.items() <= dig(node, "metadata", "labels", default={}).items():
        raise Inconclusive(f"it was stopped, and {KEY}.selector does not select it")
    # The stop command outlives a run that is killed.
    stopping, deadline = Ledger(f"{run_id}-{entry.name}"), target.deadline("cluster.node_start")
    poll(f"{KEY}.stop_command to end", stopping.is_live, lambda live: not live, deadline)
    kubeconfig = only_context(settings.kubeconfig, None if settings.in_cluster else settings.context)
    code, output = run_command(for_node(allowed.start_command, entry.name), kubeconfig, stopping.run_id)
    if code:
        raise Inconclusive(command_failed("start_command", code, output))


def command_failed(key: str, code: int, output: str) -> str:
    last_line = redact(output).strip().rpartition("\n")[2]
    return f"{KEY}.{key} exited with {code}: {shortened(last_line, 300) or 'it printed nothing'}"
