"""What the cluster's nodes and storage offer."""

from dataclasses import replace

from harness.core.capabilities import Capability, Need, State, absent, present
from harness.core.support.nested import dig
from harness.kube.inspection import Inspection, not_set
from harness.kube.objects import name_of
from harness.kube.operators.kubernetes import nodes


def cluster(inspection: Inspection) -> Capability:
    """The API server answers."""
    return present(Need.CLUSTER, "The API server answers", inspection.facts.versions["kubernetes"])


def pods(inspection: Inspection) -> Capability:
    """A Ready node takes the target's pods."""
    count = len(nodes.for_plain_pods(inspection))
    if not count and not inspection.settings.autoscaled:
        selected = inspection.once(nodes.selected)
        taints = {taint["key"] for node in selected for taint in dig(node, "spec", "taints", default=[])}
        tainted = f", and they have the taints {', '.join(sorted(taints))}" if taints else ""
        remedy = " ".join(["Check cluster.node_selector and cluster.tolerations.", *inspection.target.notes])
        return absent(Need.PODS, f"No Ready node takes the target's pods{tainted}", remedy)
    return present(Need.PODS, f"{count} Ready nodes take the target's pods")


def two_nodes(inspection: Inspection) -> Capability:
    """Two nodes take the case's pods."""
    plain, with_device = nodes.for_plain_pods(inspection), nodes.for_device_pods(inspection)
    if inspection.settings.autoscaled:
        return present(Need.TWO_NODES, "The target says that nodes come on demand")
    inspection.facts.node_counts = {"plain": len(plain), "device": len(with_device)}
    return enough_nodes(max(len(plain), len(with_device)))


def enough_nodes(count: int) -> Capability:
    if count < 2:
        remedy = "Add a node, or check cluster.tolerations."
        return absent(Need.TWO_NODES, f"Only {count} of the nodes can take the case's pods", remedy)
    return present(Need.TWO_NODES, f"{count} nodes")


def two_pools(inspection: Inspection) -> Capability:
    """A label tells one accelerator node from another."""
    pools = inspection.facts.pools = nodes.two_pools(nodes.for_device_pods(inspection))
    if not pools:
        evidence = "No label but the host name tells one accelerator node from another"
        return absent(Need.TWO_POOLS, evidence, "Give one of two such nodes a label of its own.")
    return present(Need.TWO_POOLS, f"{pools[0]} and {pools[1]}")


def accelerator(inspection: Inspection) -> Capability:
    """Nodes advertise the target's accelerator, with or without a device behind it."""
    resources = inspection.settings.accelerator.resources
    if inspection.settings.autoscaled:
        return present(Need.ACCELERATOR, "The target says that accelerator nodes come on demand")
    if not (count := nodes.count(nodes.for_device_pods(inspection), resources)):
        remedy = "Check cluster.accelerator.resources and .tolerations, or set cluster.autoscaled."
        return absent(Need.ACCELERATOR, f"No usable node offers {next(iter(resources))}", remedy)
    inspection.facts.accelerators = min(inspection.facts.accelerators, count)
    return present(Need.ACCELERATOR, f"Nodes offer {count} of {next(iter(resources))}")


def device(inspection: Inspection) -> Capability:
    """There is a real device behind the accelerator."""
    settings, remedy = inspection.settings.accelerator, "Run this on a cluster with real accelerators."
    if settings.counted_only:
        return absent(Need.DEVICE, "Accelerators are only counted here, with no device behind them", remedy)
    found = replace(inspection.capability(Need.ACCELERATOR), name=str(Need.DEVICE))
    name = next(iter(settings.resources))
    if found.state is State.PRESENT and "counted_only" not in settings.model_fields_set:
        by_hand = {name_of(node): nodes.advertiser(node, name) for node in nodes.for_device_pods(inspection)}
        if by_hand and all(by_hand.values()):
            node, manager = next(iter(by_hand.items()))
            evidence = (
                f"No device plugin reports {name}: on {node} it was written by {manager}, not the kubelet"
            )
            remedy += " If these are, set cluster.accelerator.counted_only: false."
            return absent(Need.DEVICE, evidence, remedy)
    return found


def hami(inspection: Inspection) -> Capability:
    """Nodes offer HAMi's shares of a card."""
    settings = inspection.settings.accelerator
    choices = [settings.hami]
    if "hami" not in settings.model_fields_set and any(map(nodes.runs_hami, inspection.once(nodes.selected))):
        # Upstream counts cards under the plain name, and Alauda's build under one of its own.
        choices.append({"nvidia.com/gpu": "1"} | dict(list(settings.hami.items())[1:]))
    for resources in choices:
        if nodes.for_device_pods(inspection, resources):
            inspection.facts.hami = resources
            return present(Need.HAMI, f"Nodes offer {next(iter(resources))}")
    remedy = "Install HAMi, or name its resources in cluster.accelerator.hami."
    return absent(Need.HAMI, f"No usable node offers {next(iter(settings.hami))}", remedy)


def rwx_storage(inspection: Inspection) -> Capability:
    """The target names a ReadWriteMany class or claim that exists."""
    settings = inspection.settings
    if settings.claim:
        return inspection.named(Need.RWX_STORAGE, "PersistentVolumeClaim", settings.claim, "claim")
    if settings.storage_class:
        return inspection.named(Need.RWX_STORAGE, "StorageClass", settings.storage_class, "storage_class")
    what = "a class with ReadWriteMany volumes (E2E_RWX_STORAGE_CLASS)"
    return not_set(Need.RWX_STORAGE, "storage_class", what)


def torch(inspection: Inspection) -> Capability:
    """The target names an image with torch and transformers."""
    if image := inspection.settings.images.torch:
        return present(Need.TORCH, f"Image {image}")
    return not_set(Need.TORCH, "images.torch", "an image with torch and transformers")
