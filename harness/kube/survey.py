"""Reads a cluster and drafts a commented target for it."""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from harness.core.nested import dig
from harness.core.target.cluster import PYTHON_IMAGE, Accelerator
from harness.kube import discovery
from harness.kube.client import KubeClient, KubeError
from harness.kube.kinds import Routes
from harness.kube.objects import Object, name_of

_RWX_PROVISIONERS = (
    "nfs",
    "cephfs",
    "efs",
    "file",
    "lustre",
    "gluster",
    "juicefs",
    "weka",
    "vast",
    "longhorn",
    "rwx",
)
_ACCELERATOR_WORDS = ("gpu", "tpu", "npu", "neuron", "gaudi", "ascend")


def _quoted(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


class Survey:
    def __init__(self, kubeconfig: Path | None, context: str) -> None:
        self._kubeconfig, self._context = kubeconfig, context
        self._client = KubeClient(kubeconfig, context, timeout=30, outage=3)
        self._groups = discovery.discover(self._client)
        self._hidden: list[str] = []

    def draft(self) -> str:
        return "".join(f"{line}\n" for line in self._lines())

    def _list(self, kind: str) -> list[Object]:
        try:
            return list(self._client.items(Routes({}).path(kind)))
        except KubeError as error:
            if error.status not in (403, 404):
                raise
            self._hidden += [kind] if error.status == 403 else []
            return []

    def _lines(self) -> Iterator[str]:
        found = [name for name, (group, _, _) in discovery.CONTROLLERS.items() if group in self._groups]
        yield f"# A target for {self._client.access.server}, which has: {', '.join(found) or 'no ML controller'}."
        yield "# `mlconform doctor` shows which cases it allows; docs/target.md explains every key."
        yield f"name: {_quoted(self._context)}"
        yield "cluster:"
        if self._kubeconfig:
            yield f"  kubeconfig: {_quoted(str(self._kubeconfig))}"
        yield f"  context: {_quoted(self._context)}"
        yield "  # Each run makes a namespace of its own. To use an existing one:"
        yield "  # namespace: conformance"
        nodes = self._list("Node")
        yield from self._storage()
        yield from self._images(nodes)
        yield from self._accelerators(nodes)
        for device_class in self._list("DeviceClass")[:1]:
            yield f"  device_class: {_quoted(name_of(device_class))}"
        if "kueue.openshift.io" in self._groups:
            yield '  namespace_labels: {kueue.openshift.io/managed: "true"}'
        if self._hidden:
            yield f"  # This user may not list {', '.join(self._hidden)}, so check the settings above."
        yield "# What is declared here fails its cases when it goes missing, instead of skipping them."
        yield f"capabilities: [{', '.join(name for name in found if name != 'jobset')}]"

    def _storage(self) -> Iterator[str]:
        classes = self._list("StorageClass")
        volumes = [v["spec"] for v in self._list("PersistentVolume")]
        proven = {
            spec.get("storageClassName") for spec in volumes if "ReadWriteMany" in spec.get("accessModes", [])
        }
        likely = [c for c in classes if name_of(c) in proven] or [
            c
            for c in classes
            if any(word in f"{c['provisioner']} {name_of(c)}".lower() for word in _RWX_PROVISIONERS)
        ]
        yield f"  # It must give ReadWriteMany volumes. There are: {', '.join(map(name_of, classes)) or 'none'}."
        yield f"  storage_class: {_quoted(name_of(likely[0]))}" if likely else "  # storage_class: nfs"

    def _images(self, nodes: list[Object]) -> Iterator[str]:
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
        yield "  images:"
        yield "    # Any image with Python 3.9 or later." + (
            " Every node has this one." if everywhere else ""
        )
        yield f"    python: {_quoted(everywhere[0] if everywhere else PYTHON_IMAGE)}"
        yield "    # torch: an image with torch and transformers, for C20"

    def _accelerators(self, nodes: list[Object]) -> Iterator[str]:
        def offered(node: Object) -> list[str]:
            return [
                name
                for name, amount in dig(node, "status", "allocatable", default={}).items()
                if amount != "0"
            ]

        names = sorted(
            {
                n
                for node in nodes
                for n in offered(node)
                if "/" in n and any(w in n.lower() for w in _ACCELERATOR_WORDS)
            }
        )
        defaults = Accelerator.model_construct()
        known = [unit for unit in (defaults.resources, defaults.hami) if next(iter(unit)) in names]
        unit = known[0] if known else {names[0]: "1"} if names else defaults.resources
        yield "  accelerator:"
        yield f"    # What a pod asks for to get one. The nodes offer: {', '.join(names) or 'none'}."
        yield f"    resources: {_quoted(unit)}"
        yield "    # The most that a run holds at once."
        yield "    max: 4"
        yield "  # autoscaled: true  # if accelerator nodes appear only for a Pending pod"
        # Only taints that say "accelerator": any other keeps work off a node for somebody else's reason.
        taints = {
            taint["key"]
            for node in nodes
            for taint in dig(node, "spec", "taints", default=[])
            if next(iter(unit)) in offered(node)
            and any(word in taint["key"].lower() for word in _ACCELERATOR_WORDS)
        }
        if taints:
            yield f"  tolerations: {_quoted([{'key': key, 'operator': 'Exists'} for key in sorted(taints)])}"
