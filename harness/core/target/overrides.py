"""The environment variables and flags that override a target's `cluster` section."""

import os
from pathlib import Path
from typing import Any

from harness.core.errors import UsageError

_PLAIN = {
    "GPU_KUBECONFIG": "kubeconfig",
    "GPU_CONTEXT": "context",
    "GPU_NAMESPACE": "namespace",
    "GPU_DH_MIRROR": "mirror",
    "E2E_IMAGE_PULL_SECRET": "pull_secret",
    "E2E_RWX_STORAGE_CLASS": "storage_class",
}
CLUSTER_VARIABLES = [name for name in _PLAIN if name.startswith("GPU_")]
_SELECTOR = ("E2E_GPU_NODE_SELECTOR_KEY", "E2E_GPU_NODE_SELECTOR_VALUE")


def names_a_cluster(context: str | None) -> bool:
    return bool(context or os.environ.get("GPU_CONTEXT") or os.environ.get("GPU_KUBECONFIG"))


def override(cluster: dict[str, Any], context: str | None) -> dict[str, str]:
    """Change the section in place. Returns the variable or flag that set each changed key."""
    sources = {}
    for variable, key in _PLAIN.items():
        if value := os.environ.get(variable):
            cluster[key] = str(Path(value).expanduser().absolute()) if key == "kubeconfig" else value
            sources[key] = variable
    if context:
        cluster["context"], sources["context"] = context, "--context"
    label, wanted = (os.environ.get(variable) for variable in _SELECTOR)
    if bool(label) != bool(wanted):
        raise UsageError(f"{' and '.join(_SELECTOR)} go together. Set both or neither.")
    if label and isinstance(selector := cluster.get("node_selector") or {}, dict):
        cluster["node_selector"] = {**selector, label: wanted}
    skip_gpu = os.environ.get("SKIP_GPU", "").lower() not in ("", "0", "false", "no")
    if skip_gpu and isinstance(accelerator := cluster.get("accelerator") or {}, dict):
        cluster["accelerator"] = {**accelerator, "max": 0}
    return sources
