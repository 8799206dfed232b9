"""Why the scheduler finds no node for a pod. Its words name only the first obstacle on each node."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from harness.kube.diagnosis.cause import MOST_HOLDERS, Cause, Holder, Outlook, say_amounts, say_some
from harness.kube.diagnosis.volumes import unusable_claim
from harness.kube.diagnosis.work import Work, has_ended, job_of, requests_of
from harness.kube.inventory.amounts import ZERO, Amounts, amounts_of
from harness.kube.inventory.objects import NODE, KubeObject
from harness.kube.inventory.placement import selects_node, untolerated
from harness.kube.state import kinds
from harness.kube.state.state import Match, Unread

Pod = Mapping[str, Any]
_SHORT = re.compile(r"Insufficient ([\w./-]*\w)")
# The default scheduler's words for what other pods are in the way of, then HAMi's.
_TAKEN = re.compile(
    "Too many pods|free ports|anti-affinity rules|spread constraints(?! \\(missing)|cannot allocate all claims"
    "|max volume count|ReadWriteOncePod|NodeUnfitPod|Exhausted|CardInsufficient"
)
_OF_VOLUMES = re.compile(
    "PersistentVolume's node affinity|volume node affinity|available volume zone|to bind"
)
_CORDON = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}
_DOWN = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")
_PLACEMENT = ("nodeSelector", "affinity", "tolerations")
_MOST_NODES_SEARCHED = 20


def suits(pod: Pod, node: KubeObject) -> bool:
    """Whether a node has the labels that a pod demands."""
    return selects_node(pod, node.get("metadata", "labels", default={}), node.name)


def barrier(pod: Pod, node: KubeObject) -> Mapping[str, Any] | None:
    """The taint that keeps a pod off a node."""
    taints = [_CORDON] * bool(node.get("spec", "unschedulable")) + node.get("spec", "taints", default=[])
    return untolerated(taints, pod.get("tolerations", []))


def allocatable(node: KubeObject) -> Amounts:
    return amounts_of(node.get("status", "allocatable"))


def unschedulable(work: Work, obj: KubeObject, pod: Pod, message: str) -> Cause:
    """`pod` is the spec in `obj` of which the scheduler said `message`."""
    reasons, _, preemption = message.partition(" preemption: ")
    if "persistentvolumeclaim" in reasons.lower() and (cause := unusable_claim(work, pod, reasons)):
        return cause
    requests = requests_of(obj, pod)
    short = {name: requests.get(name, ZERO) for name in _SHORT.findall(reasons)}
    try:
        key = ("nodes for", repr([short, *map(pod.get, _PLACEMENT)]))
        usable = work.state.once(key, lambda: _usable_nodes(work, pod, short))
    except Unread:
        # Since Kubernetes 1.33, preemption is "not helpful" on a node that would be too small even if empty.
        if short and "not helpful" in preemption and "No preemption victims" not in preemption:
            says = f"cannot be scheduled: no node that it may use has {say_amounts(short)}, even if empty"
            return Cause(
                "too-large", Outlook.NEVER, says, "Ask for less, or tolerate the larger nodes' taints."
            )
        usable = []
    if isinstance(usable, Cause):
        return usable
    if cause := _too_many(work, pod, usable, short):
        return cause
    if short or _TAKEN.search(reasons):
        need = f"{say_amounts(short)} free" if short else "room"
        says = f"waits for a node: none that it may use has {need} for one of its pods"
        remedy = "It starts when other pods leave one of those nodes, or a node is added."
        return Cause("nodes-full", Outlook.WAITING, says, remedy, holders=_holders(work, usable, short))
    return _by_words(pod, reasons)


def _too_many(work: Work, pod: Pod, nodes: Sequence[KubeObject], short: Amounts) -> Cause | None:
    """Pods that must run together, and that stand in each other's way. A Job's or a rollout's make room."""
    take_turns = work.obj.kind in (kinds.JOB, kinds.CRON_JOB) or any(
        one.kind == kinds.DEPLOYMENT for one in work.members
    )
    if take_turns or not (nodes and short and all(short.values())):
        return None

    def is_alike(other: KubeObject) -> bool:
        spec = other.get("spec", default={})
        asked = requests_of(other, spec)
        return all(spec.get(key) == pod.get(key) for key in _PLACEMENT) and short.items() <= asked.items()

    each = (int(min(allocatable(one).get(name, ZERO) / n for name, n in short.items())) for one in nodes)
    if (wanted := sum(map(is_alike, work.pods))) <= len(nodes) or wanted <= (room := sum(each)):
        return None
    says = (
        f"cannot be scheduled whole: it has {wanted} pods of {say_amounts(short)}, and the nodes that it may use "
        f"have room for {room}, even if empty"
    )
    return Cause("too-large", Outlook.NEVER, says, "Ask for fewer pods, or add nodes.")


def no_suitable_node(work: Work, pod: Pod) -> Cause | None:
    with suppress(Unread):
        found = _usable_nodes(work, pod, {})
        return found if isinstance(found, Cause) else None
    return None


def _usable_nodes(work: Work, pod: Pod, short: Amounts) -> Cause | list[KubeObject]:
    """The nodes that could take the pod if they were empty, or why there is none."""
    work.state.load(NODE)
    if not (nodes := list(work.state.find(NODE))):
        return Cause("no-nodes", Outlook.NEVER, "cannot be scheduled: the cluster has no node", "Add a node.")
    if not (suitable := [node for node in nodes if suits(pod, node)]):
        return _unmatched(pod, nodes)
    large = [
        one for one in suitable if all(allocatable(one).get(name, ZERO) >= n for name, n in short.items())
    ]
    if not large:
        most = {name: max(allocatable(node).get(name, ZERO) for node in suitable) for name in short}
        says = (
            f"cannot be scheduled: one of its pods asks for {say_amounts(short)}, and the largest node that it "
            f"may use has {say_amounts(most)}"
        )
        return Cause("too-large", Outlook.NEVER, says, "Ask for less in each pod, or add a larger node.")
    if usable := [node for node in large if not barrier(pod, node)]:
        return usable
    taints = [taint for node in large if (taint := barrier(pod, node))]
    names, keys = say_some(node.name for node in large), {taint.get("key") for taint in taints}
    start = f"cannot be scheduled: every node that could take it ({names})"
    if keys <= {_CORDON["key"], *_DOWN}:
        how = say_some("cordoned" if key == _CORDON["key"] else "not ready" for key in sorted(map(str, keys)))
        says = f"{start} is {how.replace(' and ', ' or ')}"
        return Cause("nodes-unavailable", Outlook.NEVER, says, "Bring one of them back, or uncordon it.")
    said = say_some(
        f"{t.get('key')}={t.get('value', '')}:{t.get('effect')}".replace("=:", ":") for t in taints
    )
    says = f"{start} has a taint that it does not tolerate: {said}"
    return Cause("taint", Outlook.NEVER, says, "Add a toleration to its pods, or remove the taint.")


def _unmatched(pod: Pod, nodes: Sequence[KubeObject]) -> Cause:
    selector, remedy = pod.get("nodeSelector", {}), "Correct the selector or the affinity, or label a node."
    for key, value in selector.items():
        there = {node.get("metadata", "labels", key) for node in nodes} - {None}
        if value not in there:
            hint = f" Nodes have {key}={say_some(sorted(there), 5)}." if there else ""
            says = f"cannot be scheduled: no node has the label {key}={value}, which its pods select"
            return Cause("selector", Outlook.NEVER, says, f"Correct the selector, or label a node.{hint}")
    wanted = say_some((f"{key}={value}" for key, value in selector.items()), 5)
    if selector and not any(suits({"nodeSelector": selector}, node) for node in nodes):
        return Cause("selector", Outlook.NEVER, f"cannot be scheduled: no node has all of {wanted}", remedy)
    return Cause("selector", Outlook.NEVER, "cannot be scheduled: no node matches its node affinity", remedy)


def _by_words(pod: Pod, reasons: str) -> Cause:
    """The obstacle that the scheduler checks last is on the node that came nearest."""
    if _OF_VOLUMES.search(reasons):
        says = "cannot be scheduled: no node that it may use can reach its volume"
        return Cause("volume", Outlook.NEVER, says, "Let it run where the volume is, or use another volume.")
    wanted = say_some((f"{key}={value}" for key, value in pod.get("nodeSelector", {}).items()), 5)
    obstacles = [
        ("node affinity/selector", "selector", f"does not match its {wanted or 'node affinity'}"),
        ("untolerated taint", "taint", "has a taint that it does not tolerate"),
        ("were unschedulable", "nodes-unavailable", "is cordoned"),
    ]
    found = [(name, what) for sign, name, what in obstacles if sign in reasons]
    if found and len(re.findall(r"\d+ node\(s\)", reasons)) <= sum(
        reasons.count(one[0]) for one in obstacles
    ):
        says = f"cannot be scheduled: each node {' or '.join(what for _, what in found)}"
        return Cause(
            found[0][0], Outlook.NEVER, says, "Correct its pods' placement, or change a node to suit."
        )
    return Cause(
        "unknown", Outlook.UNKNOWN, "cannot be scheduled, for a reason that only the scheduler gives"
    )


def _holders(work: Work, nodes: Sequence[KubeObject], short: Amounts) -> list[Holder]:
    """On the first of those nodes, the pods that have most of what is short."""
    names = [node.name for node in nodes[:_MOST_NODES_SEARCHED]] if short else []

    def find() -> list[Holder]:
        held = []
        with suppress(Unread):
            for pod in work.state.find(kinds.POD, "", Match("spec.nodeName", names, True)):
                asked = requests_of(pod, pod.get("spec", default={}))
                if not has_ended(pod) and (
                    amounts := {name: asked[name] for name in short if asked.get(name)}
                ):
                    held.append((pod, amounts))
        held.sort(key=lambda one: [-one[1].get(name, ZERO) for name in short])
        return [
            Holder(
                job_of(work.state, pod),
                f"node {pod.get('spec', 'nodeName')}",
                amounts,
                work.seconds_since(pod.get("status", "startTime")),
                pod.get("spec", "priority"),
            )
            for pod, amounts in held[:MOST_HOLDERS]
        ]

    return work.state.once(("on nodes", *names, *short), find) if names else []
