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
_IN_PIECES = {"nvidia.com/cuda.driver": "driver", "nvidia.com/cuda.runtime": "cuda"}  # NVIDIA's older labels
_ATTRIBUTES = {"driverVersion": "driver", "cudaDriverVersion": "cuda"}
_DRA_DRIVER = "gpu.nvidia.com"


def advertised(node: Object, slices: Iterable[Object]) -> Advertised:
    """Every source counts, since a scheduler may go by any of them."""
    labels = node["metadata"].get("labels", {})
    found = [
        (software, f"the label {key}", labels[key]) for key, software in _MARKS.items() if labels.get(key)
    ]
    for stem, software in _IN_PIECES.items():
        keys = [f"{stem}.{name}" for name in ("major", "minor", "rev")]
        if pieces := [labels[key] for key in keys if labels.get(key)]:
            found.append((software, f"the labels {stem}.*", ".".join(pieces)))
    for spec in (each["spec"] for each in slices):
        if (spec.get("nodeName"), spec.get("driver")) == (name_of(node), _DRA_DRIVER):
            for device in spec.get("devices", []):
                for attribute, software in _ATTRIBUTES.items():
                    given = dig(device, "attributes", attribute, default={})
                    if version := given.get("version") or given.get("string"):
                        found.append((software, f"the DRA attribute {attribute}", version))
    return list(dict.fromkeys(found))


def same_version(one: str, other: str) -> bool:
    """As numbers, over the pieces that both have: 580.65.6 is 580.65.06, and 13.0 is 13.0.0."""
    numbers = [[int(piece) for piece in re.findall(r"\d+", text)] for text in (one, other)]
    return all(numbers) and all(a == b for a, b in zip(*numbers, strict=False))


def judge_versions(node: str, said: Advertised, found: Mapping[str, str | None]) -> None:
    if not any(software == "driver" for software, _, _ in said):
        message = f"Node {node} advertises no driver version, though other nodes do."
        raise Failure(message, expected="a version")
    for software, where, version in said:
        name = {"driver": "driver", "cuda": "CUDA"}[software]
        if not same_version(version, found[software] or ""):
            seen = found[software] or f"none ({found['why']})"
            message = f"By {where}, node {node} has {name} {version}, and a pod there finds {seen}."
            raise Failure(message, expected=version, observed=seen)
