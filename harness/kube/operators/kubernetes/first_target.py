"""A first target's storage, images and accelerators, from what the cluster shows."""

import re
from collections import Counter
from collections.abc import Iterator

from harness.core.support.nested import dig
from harness.core.target.cluster import PYTHON_IMAGE, Accelerator
from harness.kube.case.render import quoted
from harness.kube.inspection import Inspection
from harness.kube.objects import Object, name_of
from harness.kube.operators.kubernetes import holding
from harness.kube.operators.kubernetes.nodes import tolerates

_RWX_PROVISIONER = re.compile("(?i)nfs|cephfs|efs|file|lustre|gluster|juicefs|weka|vast|longhorn|rwx")
ACCELERATOR_WORD = re.compile("gpu|tpu|npu|neuron|gaudi|ascend", re.IGNORECASE)


def first_target(inspection: Inspection) -> Iterator[str]:
    nodes = inspection.listed("Node")
    yield from _storage(inspection)
    yield from _images(nodes)
    yield from _accelerators(inspection, nodes)


def _storage(inspection: Inspection) -> Iterator[str]:
    classes = inspection.listed("StorageClass")
    volumes = [volume["spec"] for volume in inspection.listed("PersistentVolume")]
    proven = {one.get("storageClassName") for one in volumes if "ReadWriteMany" in one.get("accessModes", [])}
    by_name = [one for one in classes if _RWX_PROVISIONER.search(f"{one['provisioner']} {name_of(one)}")]
    likely = [one for one in classes if name_of(one) in proven] or by_name
    yield f"# It must give ReadWriteMany volumes. There are: {', '.join(map(name_of, classes)) or 'none'}."
    yield f"storage_class: {quoted(name_of(likely[0]))}" if likely else "# storage_class: nfs"


def _images(nodes: list[Object]) -> Iterator[str]:
    """An image that every node already holds needs no registry."""
    held = Counter(
        name
        for node in nodes
        for image in dig(node, "status", "images", default=[])
        for name in image.get("names") or []
        if name.rpartition("/")[2].startswith("python:")
        and not name.rpartition(":")[2].startswith(("2", "3.7", "3.8"))
    )
    everywhere = [name for name, count in held.items() if count == len(nodes)]
    yield "images:"
    yield "  # Any image with Python 3.9 or later." + (" Every node has this one." if everywhere else "")
    yield f"  python: {quoted(everywhere[0] if everywhere else PYTHON_IMAGE)}"
    yield "  # torch: an image with torch and transformers, for C20"


def _offered(node: Object) -> list[str]:
    return [name for name, amount in dig(node, "status", "allocatable", default={}).items() if amount != "0"]


def _accelerators(inspection: Inspection, nodes: list[Object]) -> Iterator[str]:
    names = sorted({n for node in nodes for n in _offered(node) if "/" in n and ACCELERATOR_WORD.search(n)})
    defaults = Accelerator.model_construct()
    known = [unit for unit in (defaults.resources, defaults.hami) if next(iter(unit)) in names]
    unit = known[0] if known else {names[0]: "1"} if names else defaults.resources
    # Only taints that say "accelerator": any other keeps work off a node for somebody else's reason.
    taints = {
        (taint["key"], "" if ACCELERATOR_WORD.search(taint["key"]) else taint["value"])
        for node in nodes
        for taint in dig(node, "spec", "taints", default=[])
        if next(iter(unit)) in _offered(node)
        and ACCELERATOR_WORD.search(f"{taint['key']}={taint.get('value', '')}")
    }
    tolerations = [
        {"key": key} | ({"value": value} if value else {"operator": "Exists"})
        for key, value in sorted(taints)
    ]
    has_plain_nodes = sum(tolerates([], node) for node in nodes) >= 2
    yield "accelerator:"
    yield f"  # What a pod asks for to get one. The nodes offer: {', '.join(names) or 'none'}."
    yield f"  resources: {quoted(unit)}"
    yield "  # The most that a run holds at once."
    yield "  max: 4"
    yield from (f"  {line}" for line in holding.explanation(inspection))
    if tolerations and has_plain_nodes:
        yield f"  tolerations: {quoted(tolerations)}"
    yield "# autoscaled: true  # lets an autoscaler buy nodes for the run's pods"
    if tolerations and not has_plain_nodes:
        yield "# For every pod, since fewer than two nodes have no such taint."
        yield f"tolerations: {quoted(tolerations)}"
