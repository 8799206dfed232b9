"""The driver versions that a cluster advertises for a node, against those that a pod finds there."""

import re
from collections.abc import Iterable, Mapping

from harness.core.errors import Failure
from harness.core.support.nested import dig
from harness.kube.objects import Object, name_of

Advertised = list[tuple[str, str, str]]
"""Each as what it is a version of (`driver` or `cuda`), where it is said, and the version."""

_MARKS = {
    "nvidia.com/cuda.driver-version.full": "driver",
    "nvidia.com/cuda.runtime-version.full": "cuda",
    "amd.com/gpu.driver-version": "driver",
}
_IN_PARTS = {"nvidia.com/cuda.driver": "driver", "nvidia.com/cuda.runtime": "cuda"}  # NVIDIA's older labels
_ATTRIBUTES = {"driverVersion": "driver", "cudaDriverVersion": "cuda"}
_DRA_DRIVER = "gpu.nvidia.com"


def advertised(node: Object, slices: Iterable[Object]) -> Advertised:
    """Every source counts, since a scheduler may go by any of them."""
    labels = node["metadata"].get("labels", {})
    found = [(part, f"the label {key}", labels[key]) for key, part in _MARKS.items() if labels.get(key)]
    for stem, part in _IN_PARTS.items():
        if pieces := [
            labels[key] for name in ("major", "minor", "rev") if labels.get(key := f"{stem}.{name}")
        ]:
            found.append((part, f"the labels {stem}.*", ".".join(pieces)))
    for spec in (each["spec"] for each in slices):
        if (spec.get("nodeName"), spec.get("driver")) == (name_of(node), _DRA_DRIVER):
            for device in spec.get("devices", []):
                for attribute, part in _ATTRIBUTES.items():
                    given = dig(device, "attributes", attribute, default={})
                    if version := given.get("version") or given.get("string"):
                        found.append((part, f"the DRA attribute {attribute}", version))
    return list(dict.fromkeys(found))


def same_version(one: str, other: str) -> bool:
    """As numbers, over the parts that both have: 580.65.6 is 580.65.06, and 13.0 is 13.0.0."""
    numbers = [[int(part) for part in re.findall(r"\d+", text)] for text in (one, other)]
    return all(numbers) and all(a == b for a, b in zip(*numbers, strict=False))


def judge_versions(node: str, said: Advertised, found: Mapping[str, str | None]) -> None:
    if not any(part == "driver" for part, _, _ in said):
        raise Failure(
            f"Node {node} advertises no driver version, though other nodes do.", expected="a version"
        )
    for part, where, version in said:
        name = {"driver": "driver", "cuda": "CUDA"}[part]
        if not same_version(version, found[part] or ""):
            seen = found[part] or f"none ({found['why']})"
            message = f"By {where}, node {node} has {name} {version}, and a pod there finds {seen}."
            raise Failure(message, expected=version, observed=seen)
