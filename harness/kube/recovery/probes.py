"""Whether the cluster has what an interruption needs."""

from harness.core.capabilities import Capability, Need, absent, present
from harness.core.errors import Missing
from harness.kube.inspection import Inspection, not_set
from harness.kube.objects import name_of
from harness.kube.operators.kubernetes import nodes as placement
from harness.kube.recovery.nodes import KEY, NodeGuard, consent

_NODES_TO_MOVE = 3  # two ranks, each on a node of its own, and the one that is taken away


def eviction(inspection: Inspection) -> Capability:
    served = (one["name"] for one in inspection.client.send("GET", "/api/v1")["resources"])
    if "pods/eviction" not in served:
        return absent(Need.EVICTION, "The server has no Eviction API", "Use a cluster that can be drained.")
    return present(Need.EVICTION, "The server has pods/eviction")


def spare_node(inspection: Inspection) -> Capability:
    need = Need.SPARE_NODE
    if not consent(inspection.settings):
        return not_set(need, "recovery.nodes", "a selector of idle nodes that may be cordoned")
    guard = NodeGuard(inspection.client, inspection.settings, {})
    objections = {name_of(node): guard.objection(node) for node in guard.selected()}
    if not (free := [name for name, objection in objections.items() if not objection]):
        why = "; ".join(f"{name}: {words}" for name, words in list(objections.items())[:3])
        evidence = f"No node may be cordoned ({why or f'{KEY}.selector selects none'})"
        return absent(need, evidence, f"Select an idle one in {KEY}.", Missing.UNSAFE)
    if (usable := len(placement.for_device_pods(inspection))) < _NODES_TO_MOVE:
        evidence = f"Only {usable} nodes can run a rank, so two ranks could not go on without one of them"
        return absent(need, evidence, f"It takes {_NODES_TO_MOVE}.")
    return present(need, f"{len(free)} of the {len(objections)} selected nodes may be cordoned")


def node_power(inspection: Inspection) -> Capability:
    if (allowed := consent(inspection.settings)) and allowed.stop_command:
        return present(Need.NODE_POWER, "The target has commands that stop and start a node")
    return not_set(
        Need.NODE_POWER, "recovery.nodes.stop_command", "what powers a node off, with start_command"
    )
