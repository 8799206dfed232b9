"""The ways in which a case may interrupt its own work."""

import time
from dataclasses import dataclass
from typing import Literal

from harness.core.capabilities import Need
from harness.core.cases.footprint import declares
from harness.core.errors import Inconclusive, Missing, Skip
from harness.core.ownership.ledger import LedgerEntry
from harness.core.ownership.token_pool import holding
from harness.core.timeline import not_checked, note
from harness.kube.api.client import KubeError
from harness.kube.case.placeholder import observation
from harness.kube.labels import CASE_LABEL, EXPIRES_LABEL, RUN_LABEL
from harness.kube.objects import Object, label, name_of
from harness.kube.operators.kubernetes.nodes import count, tolerates
from harness.kube.pods.cluster import Cluster
from harness.kube.pods.pod import Pod
from harness.kube.recovery import nodes
from harness.kube.recovery.nodes import KEY, NODES, NodeGuard
from harness.kube.recovery.signals import Signals

How = Literal["kill", "hang", "eviction", "node loss", "preemption"]


@dataclass(frozen=True)
class Interruption:
    """What was done to a `pod`: `how` is `kill`, `hang`, `eviction` or `node loss`, and `at` is the
    `time.monotonic()` of that. A signal also has a `stamp`, by its node's clock.
    """

    how: How
    pod: Pod
    at: float
    stamp: float | None = None


@declares(needs=[Need.PODS])
@declares(when=["evict"], needs=[Need.EVICTION])
@declares(when=["cordon", "spare_node", "spare_nodes"], needs=[Need.SPARE_NODE])
@declares(when=["stop_node"], needs=[Need.SPARE_NODE, Need.NODE_POWER])
class Interruptions:
    """Kills, freezes or evicts the case's own pods, and cordons or stops a node that `cluster.recovery.nodes`
    allows. A pod that is lost in one of these ways does not make the case an `error`.
    """

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        cluster.signals_pods = True
        self._cordoned: dict[str, LedgerEntry] = {}

    @observation
    def kill(self, pod: Pod) -> Interruption:
        """Send SIGKILL to every process of the pod's container. Its image needs Python. A pod from a
        template of your own also needs `shareProcessNamespace`, which the fixtures set.
        """
        signals = Signals(self._cluster, self._own(pod))
        interruption = self._done("kill", pod, stamp=signals.call("freeze"))
        signals.call("kill")
        return interruption

    @observation
    def freeze(self, pod: Pod) -> Interruption:
        """Likewise with SIGSTOP, so that it hangs with its connections open."""
        return self._done("hang", pod, stamp=Signals(self._cluster, self._own(pod)).call("freeze"))

    @observation
    def evict(self, pod: Pod) -> Interruption:
        """Evict the pod as `kubectl drain` does. A PodDisruptionBudget that forbids it makes the case an
        `error`.
        """
        cluster = self._cluster
        self._expect_loss(self._own(pod))
        eviction = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": pod.name, "namespace": cluster.namespace},
            "deleteOptions": {"preconditions": {"uid": pod.uid}},
        }
        asked = time.monotonic()
        try:
            cluster.client.send("POST", f"{cluster.path('Pod', pod.name)}/eviction", eviction)
        except KubeError as error:
            if error.status != 429:
                raise
            raise Inconclusive(
                f"Pod {pod.name} may not be evicted: {error.words}", code="site_rule"
            ) from None
        return self._done("eviction", pod, asked)

    def wants_a_node(self) -> bool:
        """Whether the target sets `cluster.recovery.nodes` and has a node to spare. Where it sets the key and
        has none, the report lists the move as not checked.
        """
        case = self._cluster.case
        found = case.capability(Need.SPARE_NODE)
        if found and nodes.consent(self._cluster.settings) and not case.has(Need.SPARE_NODE):
            not_checked("Resuming on another node", f"{found.evidence}. {found.remedy or ''}".strip())
        return case.has(Need.SPARE_NODE)

    def spare_node(self) -> str:
        """The name of a node that may be cordoned now, and on which a rank can run. The case skips if there
        is none. Other cases of the run that ask wait until this one has ended.
        """
        return str(self._first_spare_node())  # a preview's placeholder goes into manifests

    @observation
    def _first_spare_node(self) -> str:
        cluster, guard = self._cluster, self._guard()
        turn = holding(cluster.run.ledger.folder, "a spare node", 1, 1)
        cluster.once("spare node", lambda: cluster.case.stack.enter_context(turn))
        objections = []
        for node in guard.selected():
            if not (objection := guard.objection(node) or self._unfit(node)):
                return name_of(node)
            objections.append(f"{name_of(node)}: {objection}")
        why = "; ".join(objections[:3]) or f"{KEY}.selector selects none"
        raise Skip(Missing.UNSAFE, f"No node may be cordoned ({why})", f"Select an idle one in {KEY}.")

    @observation
    def spare_nodes(self) -> list[str]:
        """The names of all that may be cordoned now."""
        guard = self._guard()
        return [name_of(node) for node in guard.selected() if not guard.objection(node)]

    @observation
    def cordon(self, node: str) -> None:
        """Keep new pods off the node until `put_back` or teardown. The case skips if the node is not
        selected, runs anybody else's pod, is of the control plane, or may be an autoscaler's.
        """
        cluster, guard = self._cluster, self._guard()
        if node in self._cordoned:
            return
        self._refuse(node, guard.objection(cluster.client.send("GET", f"{NODES}/{node}")))
        entry = nodes.cordon_entry(cluster.client, node, cluster.run.id, cluster.case_tag)
        self._cordoned[node] = cluster.run.ledger.add(entry)
        marks = {nodes.CORDONED_BY: cluster.run.id, nodes.UNTIL: cluster.labels[EXPIRES_LABEL]}
        self._patch(node, {"metadata": {"labels": marks}, "spec": {"unschedulable": True}})
        note(f"cordoned {node}", "interruptions")
        self._refuse(node, guard.other_work(node))

    def stop_node(self, pod: Pod) -> Interruption:
        """Cordon the pod's node, see that it runs only this case's pods, and run `stop_command`. Teardown and
        `sweep` run `start_command`.
        """
        cluster, node = self._cluster, str(pod.node)
        allowed = nodes.consent(cluster.settings)
        if not (allowed and allowed.stop_command):
            raise Skip(Missing.NOT_CONFIGURED, f"The target sets no {KEY}.stop_command", "Set it.")
        self._prepare_stop(pod)
        began = time.monotonic()
        code, output = cluster.run_command(nodes.for_node(allowed.stop_command, node), name=node)
        if code:
            raise Inconclusive(nodes.command_failed("stop_command", code, output), code="bad_input")
        return self._done("node loss", pod, began)

    @observation
    def put_back(self, node: str) -> None:
        """Start the node if it was stopped, uncordon it, and wait until it takes pods."""
        cluster = self._cluster
        if entry := self._cordoned.pop(node, None):
            nodes.put_back(cluster.client.guarded_by(None), cluster.case.target, entry)
            cluster.run.ledger.mark_gone(entry)
            note(f"put {node} back", "interruptions")

    @observation
    def _prepare_stop(self, pod: Pod) -> None:
        cluster, node = self._cluster, self._own(pod).node
        self.cordon(node)
        # The scheduler may have chosen the node for somebody's pod just before the cordon.
        cluster.holds(f"nothing more arrives on {node}", lambda: None)
        self._refuse(node, self._guard(CASE_LABEL).other_work(node))
        if not cluster.client.send("GET", f"{NODES}/{node}")["spec"].get("unschedulable"):
            self._refuse(node, "somebody has uncordoned it")
        self._cordoned[node] = cluster.run.ledger.add(nodes.stopped(self._cordoned[node]))
        self._patch(node, {"metadata": {"labels": {nodes.STOPPED: "true"}}})
        for one in cluster.tracker.pods:
            if one.node == node:
                self._expect_loss(one)

    def _own(self, pod: Pod) -> Pod:
        if any(label(pod.obj, key) != self._cluster.labels[key] for key in (RUN_LABEL, CASE_LABEL)):
            raise Inconclusive(f"Pod {pod.name} is not this case's, so it was not touched.", code="unsafe")
        return pod

    def _expect_loss(self, pod: Pod) -> None:
        pod.interrupted = True
        self._cluster.warning_events.lost_on_purpose.add(pod.name)

    def _guard(self, *narrower: str) -> NodeGuard:
        cluster = self._cluster
        if not nodes.consent(cluster.settings):
            raise Skip(Missing.NOT_CONFIGURED, f"The target sets no {KEY}", "Select idle nodes there.")
        ours = {key: cluster.labels[key] for key in (RUN_LABEL, *narrower)}
        return NodeGuard(cluster.client, cluster.settings, ours)

    def _unfit(self, node: Object) -> str | None:
        settings, unit = self._cluster.settings, self._cluster.accelerator
        selected = settings.selector_for(True).items() <= node["metadata"].get("labels", {}).items()
        fits = selected and count([node], unit) and tolerates(settings.tolerations_for(unit), node)
        return None if fits else "the run's pods with an accelerator cannot run on it"

    def _refuse(self, node: str, objection: str | None) -> None:
        if objection:
            self.put_back(node)
            raise Skip(
                Missing.UNSAFE, f"Node {node} was left alone: {objection}", f"Select an idle one in {KEY}."
            )

    def _patch(self, node: str, patch: Object) -> None:
        self._cluster.client.guarded_by(None).send("PATCH", f"{NODES}/{node}", patch)  # it is in the ledger

    @observation
    def _done(self, how: How, pod: Pod, at: float | None = None, stamp: float | None = None) -> Interruption:
        timeline, now = self._cluster.case.timeline, time.monotonic()
        timeline.note(f"{how}: pod {pod.name}", "interruptions", at=timeline.now() - (now - (at or now)))
        return Interruption(how, pod, at or now, stamp)
