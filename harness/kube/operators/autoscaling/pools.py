"""A pool of accelerator nodes that an autoscaler grows and shrinks. The harness only ever deletes its pods."""

from dataclasses import dataclass

from harness.core.capabilities import Need
from harness.core.cases.footprint import declares
from harness.core.errors import Failure, Inconclusive, Missing, Skip
from harness.core.support.nested import dig
from harness.core.timeline import note
from harness.core.waiting import Overdue
from harness.kube.case.placeholder import observation
from harness.kube.case.refusals import unless_forbidden
from harness.kube.objects import Object, condition, name_of, namespaced_name, say_conditions, uid_of
from harness.kube.operators.autoscaling.keys import AutoscalingKeys
from harness.kube.pods.cluster import Cluster
from harness.kube.pods.pod import Pod
from harness.kube.pods.single import Pods
from harness.kube.pods.spec import Program

_LONGEST_PAUSE = 10


@dataclass(frozen=True)
class NewNode:
    """A node that joined the pool."""

    name: str
    uid: str


def keeps_a_node(pod: Object) -> bool:
    """Autoscalers pass over pods that have ended, and those that every node has."""
    owners = {owner["kind"] for owner in dig(pod, "metadata", "ownerReferences", default=[])}
    ended = dig(pod, "status", "phase") in ("Succeeded", "Failed")
    return not ended and owners.isdisjoint({"DaemonSet", "Node"})


@declares(needs=[Need.NODE_AUTOSCALER], creates=["ConfigMap", "Pod"])
class NodePool:
    """The pool that `cluster.scale_test` names."""

    def __init__(self, cluster: Cluster) -> None:
        scale_test = cluster.settings.of(AutoscalingKeys).scale_test
        assert scale_test
        self._cluster, self._test = cluster, scale_test
        cluster.may_add_nodes = True  # the probe has seen the target's consent, and its budget
        self._pods: list[Pod] = []
        self._before: set[str] = set()

    def fill(self) -> int:
        """Ask for one accelerator after another until a pod finds none free. Returns how many were free."""
        cluster = self._cluster
        cluster.lease_accelerators(cluster.facts.accelerators)
        self._before = set(self._nodes())
        self._fill_up()
        return len(self._pods) - 1

    @observation
    def wait_grown(self) -> NewNode:
        """The node, new by its uid, on which the pending pod is placed."""
        while True:
            pod = self._wait_placed(self._pods[-1])
            if uid := self._new_node_of(pod):
                note(f"node {pod.node} has joined, and holds pod {pod.name}", "nodes", "begin")
                return NewNode(pod.node, uid)
            self._fill_up()  # other work had ended, and left it room on an old node

    def wait_shrunk(self, node: NewNode) -> None:
        """Take the pods away, and see the node go. An autoscaler may remove an older empty one in its place."""
        cluster, keepers = self._cluster, list[str]()
        Pods(cluster).remove(*self._pods)

        def read() -> dict[str, Object]:
            keepers.extend(self._foreign_pods(node))
            return self._nodes()

        def shrunk(nodes: dict[str, Object]) -> bool:
            return node.uid not in nodes or len(nodes) <= len(self._before)

        def describe(nodes: dict[str, Object]) -> str:
            taints = [taint["key"] for taint in dig(nodes[node.uid], "spec", "taints", default=[])]
            return f"node {node.name} is still there, and may still bill. Its taints are {taints}"

        poll, deadline = cluster.observer.poll, cluster.deadline("node_removal")
        try:
            poll(
                "the empty node to go",
                read,
                shrunk,
                deadline,
                describe=describe,
                longest_pause=_LONGEST_PAUSE,
            )
        except Overdue as overdue:
            if keepers:
                message = f"The node may have had other work: {keepers[-1]}. {overdue}"
                raise Inconclusive(message, code="busy") from None
            raise
        note(f"the pool is without node {node.name}, or back to its size", "nodes", "end")

    def _fill_up(self) -> None:
        cap = self._cluster.facts.accelerators
        while len(self._pods) < cap:
            self._pods.append(pod := self._submit())
            if not pod.node or self._new_node_of(pod):
                return
        remedy = "Raise cluster.accelerator.max above the pool's free accelerators, or name a fuller pool."
        why = f"The pool has more room than the {cap} accelerators that the run may hold"
        raise Skip(Missing.UNSAFE, why, remedy)

    @observation
    def _new_node_of(self, pod: Pod) -> str | None:
        return next((uid_of(node) for node in self._new_nodes() if name_of(node) == pod.node), None)

    def _new_nodes(self) -> list[Object]:
        return [node for uid, node in self._nodes().items() if uid not in self._before]

    def _submit(self) -> Pod:
        """A pod, once the scheduler has placed it or found no room."""
        cluster, test = self._cluster, self._test
        tolerations = [*cluster.settings.tolerations_for(cluster.accelerator), *test.tolerations]
        # If the runner dies, no pod keeps a billing node for the whole of `timeouts.expiry`.
        seconds = round(min(cluster.lifetime, 2 * cluster.deadline("provision").seconds)) + 1
        spec = {"tolerations": tolerations, "activeDeadlineSeconds": seconds}
        program = Program(accelerator=cluster.accelerator, node_selector=test.node_selector, pod_spec=spec)
        name = Pods(cluster).submit("pod", program)
        cluster.wait_ungated(name)

        def decided() -> Pod | None:
            pod = cluster.pods_of(name)[0]
            unschedulable = dig(condition(pod.obj, "PodScheduled", "False"), "reason") == "Unschedulable"
            return pod if pod.node or unschedulable else None

        def last_seen() -> str:
            return cluster.pods_of(name)[0].describe()

        return cluster.wait("the scheduler to look at the pod", decided, "admit", last_seen)

    def _wait_placed(self, pod: Pod) -> Pod:
        cluster = self._cluster

        def added() -> list[Object]:
            cluster.observer.check()
            if len(new := self._new_nodes()) > self._test.max_nodes:
                message = (
                    f"The pool has grown by {len(new)} nodes, more than cluster.scale_test.max_nodes allows."
                )
                raise Inconclusive(f"{message} The case stops, and takes its pods away.", code="spending_cap")
            return new

        def describe(new: list[Object]) -> str:
            nodes = "; ".join(f"new node {name_of(node)}: {say_conditions(node)}" for node in new)
            return f"{nodes or 'the pool has no new node'}; {pod.describe()}{self._said_about(pod)}"

        what, deadline = "a new node to take the pending pod", cluster.deadline("provision")
        try:
            cluster.observer.poll(
                what, added, lambda _: pod.node, deadline, describe=describe, longest_pause=_LONGEST_PAUSE
            )
        except Failure as failure:
            raise cluster.observer.unless_gap(failure) from None
        return pod

    def _said_about(self, pod: Pod) -> str:
        """Cluster Autoscaler gives its refusal in an Event that is not a warning."""
        cluster = self._cluster
        events = cluster.client.items(cluster.path("Event"), fieldSelector=f"involvedObject.name={pod.name}")
        said = dict.fromkeys(f"; {event.get('reason')}: {event.get('message', '')[:400]}" for event in events)
        return "".join(list(said)[-4:])

    def _nodes(self) -> dict[str, Object]:
        selector = ",".join(f"{key}={value}" for key, value in self._test.node_selector.items())
        nodes = self._cluster.client.items("/api/v1/nodes", labelSelector=selector)
        return {uid_of(node): node for node in nodes}

    def _foreign_pods(self, node: NewNode) -> list[str]:
        with unless_forbidden():
            pods = self._cluster.client.items("/api/v1/pods", fieldSelector=f"spec.nodeName={node.name}")
            return [f"pod {namespaced_name(pod)} was on it" for pod in pods if keeps_a_node(pod)]
        return ["this user may not list its pods"]
