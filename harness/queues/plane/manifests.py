"""The user's objects as the private control plane is given them."""

import re
from typing import Any

from harness.core.support.nested import Key, dig, mapped, merged
from harness.kube.inventory.objects import KubeObject
from harness.kube.inventory.schema import PLACEHOLDER
from harness.kube.objects import Object
from harness.kube.operators.kueue.names import GROUP

# What a server adds, and what would tie an object to another that is not there.
_ADDED = {
    *("uid", "resourceVersion", "generation", "selfLink", "managedFields", "ownerReferences", "finalizers"),
    *("creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds", "namespace"),
}
# A server gives a Job these, and refuses a new one that brings them.
_ASSIGNED = dict.fromkeys(
    f"{prefix}{name}" for prefix in ("", "batch.kubernetes.io/") for name in ("controller-uid", "job-name")
)
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_LISTS_OF_VALUES = ("env", "command", "args", "arguments", "httpHeaders")
_VALUES = ("entrypoint", "runtimeEnvYAML", "serveConfigV2", "envVars", "sparkConf", "hadoopConf")
_PLACEMENT = (
    *("nodeSelector", "affinity", "tolerations", "topologySpreadConstraints", "schedulerName", "hostNetwork"),
    *("resources", "overhead", "runtimeClassName", "resourceClaims", "priorityClassName"),
    "activeDeadlineSeconds",
)
_UNLIMITED = {"cpu": "1M", "memory": "1Ei", "ephemeral-storage": "1Ei", "pods": "110"}


def _blanked(value: Any, inside: bool = False) -> Any:
    """Without the values of environments and command lines, which a server may quote when it refuses."""
    if isinstance(value, list):
        return [_blanked(one, inside) for one in value]
    if isinstance(value, dict):
        given = {key for key in _LISTS_OF_VALUES if isinstance(value.get(key), list)} | {*_VALUES}
        named = "name" in value  # a variable keeps its name, and what it refers to
        return {
            key: _blanked(one, key in given or (inside and (key == "value" or not named)))
            for key, one in value.items()
            if key != _LAST_APPLIED
        }
    if inside and value:
        return "hidden" if isinstance(value, str) else 1  # what is not text is still refused
    return value


def key_in(path: str) -> Key:
    """From a field as the server names it, such as `spec.groups[0].labels[a.b/c]`."""
    parts = (inside or plain for inside, plain in re.findall(r"\[([^\]]*)\]|([^.\[\]]+)", path))
    return tuple(int(part) if part.isdecimal() else part for part in parts)


def is_excused(obj: KubeObject) -> bool:
    """Whether a refusal may be our doing: a server has taken it before, or its placeholders were filled."""
    return obj.is_stored or bool(PLACEHOLDER.search(str(_blanked(obj.body))))


def as_written(obj: KubeObject) -> Object:
    """Without what a server added to it, and with something in the place of each placeholder."""
    written = obj.get("metadata")
    metadata = (
        {key: written[key] for key in written if key not in _ADDED} if isinstance(written, dict) else {}
    )
    metadata |= {"namespace": obj.namespace} if obj.namespace else {}
    body = {key: value for key, value in obj.body.items() if key != "status"} | {"metadata": metadata}
    if obj.kind.name == "Job" and obj.is_stored and not obj.get("spec", "manualSelector"):
        unlabelled = {"metadata": {"labels": _ASSIGNED}}
        body = merged(body, unlabelled | {"spec": {"selector": None, "template": unlabelled}})
    if obj.kind.name == "LeaderWorkerSet" and isinstance(body.get("spec"), dict):
        # Its own webhook, which is not here, fills this in after Kueue's has written it as empty.
        body = merged({"spec": {"rolloutStrategy": {"type": "RollingUpdate"}}}, body)

    def filled(value: object) -> object:
        return PLACEHOLDER.sub("placeholder", value) if isinstance(value, str) else value

    return dict(mapped(_blanked(body), filled))


def as_node(obj: KubeObject, *, mended: bool = False) -> Object:
    """What a Node that was written by hand leaves out is no limit. `mended`, it is ready and not cordoned."""
    listed = obj.get("status", "allocatable") or obj.get("status", "capacity", default={})
    amounts = _UNLIMITED | {name: str(amount) for name, amount in listed.items() if amount is not None}
    labels = {"kubernetes.io/hostname": obj.name} | obj.get("metadata", "labels", default={})
    is_ready = mended or not (obj.condition("Ready", "False") or obj.condition("Ready", "Unknown"))
    taints = [
        {key: str(taint[key]) for key in ("key", "value", "effect") if taint.get(key) is not None}
        for taint in obj.get("spec", "taints", default=[])
        if not (mended and str(taint.get("key")).startswith("node.kubernetes.io/"))
    ]
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": obj.name, "labels": {key: str(value or "") for key, value in labels.items()}},
        "spec": {"taints": taints, "unschedulable": obj.get("spec", "unschedulable") is True and not mended},
        "status": {
            "allocatable": amounts,
            "capacity": amounts,
            "conditions": [{"type": "Ready", "status": str(is_ready)}],
        },
    }


def for_placement(template: Object) -> Object:
    """A pod template with only what decides its admission and its node, so that alike ones are equal."""
    written = template.get("spec") or {}
    spec = {key: written[key] for key in _PLACEMENT if written.get(key)}
    for key in ("initContainers", "containers"):
        spec[key] = [
            {"name": f"{key[0]}{number}", "image": "none"}
            | {name: one[name] for name in ("resources", "restartPolicy") if one.get(name)}
            | {"ports": [port for port in one.get("ports") or () if port.get("hostPort")]}
            for number, one in enumerate(written.get(key) or ())
        ]
    annotations = dig(template, "metadata", "annotations", default={})
    metadata = {
        "annotations": {key: annotations[key] for key in annotations if key.startswith(f"{GROUP}/podset")}
    }
    if dig(spec, "affinity", "podAntiAffinity") or "topologySpreadConstraints" in spec:
        metadata["labels"] = dig(template, "metadata", "labels", default={})
    return {"metadata": metadata, "spec": spec}


def for_admission(spec: Object) -> Object:
    """Likewise the spec of a Workload."""
    pod_sets = [
        one | {"template": for_placement(one.get("template") or {})} for one in spec.get("podSets") or ()
    ]
    return {"queueName": spec.get("queueName", ""), "podSets": pod_sets}
