"""Which nodes the target puts under test, and what each Node object says of its devices and its state."""

from harness.core.support.nested import dig
from harness.core.target.cluster import ClusterSection
from harness.kube.inventory.amounts import amount_of
from harness.kube.objects import Object, condition, label, say_conditions
from harness.kube.operators.devices.operator import shares_devices
from harness.kube.operators.kubernetes.nodes import tolerates
from harness.nodes.keys import NodeKeys


def selector_of(settings: ClusterSection) -> str:
    """Only C76 runs without `cluster.nodes`, and then on every node."""
    nodes = settings.of(NodeKeys).nodes
    labels = settings.selector_for(True) | nodes.selector if nodes else settings.node_selector
    return ",".join(f"{key}={value}" for key, value in labels.items())


def slices_of(node: Object) -> int:
    """As how many accelerators it advertises each device, where NVIDIA's plugin slices their time."""
    replicas = label(node, "nvidia.com/gpu.replicas")
    return max(1, int(replicas)) if replicas.isdecimal() else 1


def why_not_whole(node: Object, resource: str) -> str | None:
    """Why a pod that asks for all its accelerators would not get its devices, whole."""
    has = [name for name, count in dig(node, "status", "capacity", default={}).items() if amount_of(count)]
    if label(node, "cloud.google.com/gke-gpu-partition-size") or any("/mig-" in name for name in has):
        return "its devices are split by MIG, and a process can use one instance. Switch MIG off"
    if resource not in has:
        others = ", ".join(name for name in has if "/" in name) or "no device"
        return f"it advertises {others}, and no {resource}. Check its device plugin and cluster.accelerator.resources"
    by_mps = label(node, "nvidia.com/gpu.sharing-strategy") == "mps"
    if shares_devices(node) and (slices_of(node) == 1 or by_mps):
        return "it shares its devices between pods, so that none gets one whole. Switch the sharing off"
    return None


def machine_type(node: Object | None) -> str:
    return label(node or {}, "node.kubernetes.io/instance-type")


def why_lost(node: Object | None) -> str | None:
    if node is None:
        return "it is no longer in the cluster"
    if condition(node, "Ready"):
        return None
    ready = [one for one in dig(node, "status", "conditions", default=[]) if one["type"] == "Ready"]
    return f"it is not ready: {say_conditions({'status': {'conditions': ready}})}"


def why_closed(node: Object | None, settings: ClusterSection) -> str | None:
    """Why no new pod of ours can go there."""
    if node is None or why_lost(node):
        return why_lost(node)
    if dig(node, "spec", "unschedulable"):
        return "it is cordoned"
    if not tolerates(settings.tolerations_for({}), node):
        taints = ", ".join(taint["key"] for taint in node["spec"]["taints"])
        return f"it has taints ({taints}) that cluster.accelerator.tolerations does not allow for"
    return None
