"""The means by which cluster faults change the lab, each of which waits until it has taken effect."""

import json
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from harness.core import paths
from harness.core.errors import Inconclusive
from harness.core.names import random_tag
from harness.core.target.policy import Deadline
from harness.core.waiting import poll
from harness.kube.api.client import KubeClient
from harness.kube.objects import Object
from harness.lab.cluster.api import path_of, thing
from harness.lab.faults.registry import Injection
from harness.lab.lab import Lab

_ADMISSION = "admissionregistration.k8s.io/v1beta1"


def admin(lab: Lab) -> KubeClient:
    started = lab.started("cluster")
    assert started
    return KubeClient(lab.kubeconfig, started.target["cluster"]["context"], timeout=60, outage=60)


def python_image(lab: Lab) -> str:
    started = lab.started("cluster")
    assert started
    return str(started.target["cluster"]["images"]["python"])


def deadlines(**seconds: float) -> Object:
    """The change to the lab's target that makes a failure by deadline quick."""
    return {"timeouts": {"cluster": seconds}}


def until(what: str, condition: Callable[[], object], seconds: float = 90) -> None:
    poll(what, condition, bool, Deadline("lab", seconds), longest_pause=0.2)


def path_to(obj: Object, *, named: bool = True) -> str:
    metadata = obj["metadata"]
    return path_of(
        obj["apiVersion"], obj["kind"], metadata.get("namespace"), metadata["name"] if named else None
    )


@contextmanager
def existing(lab: Lab, *objects: Object) -> Iterator[None]:
    """The objects exist while inside."""
    client = admin(lab)
    try:
        for obj in objects:
            client.send("POST", path_to(obj, named=False), obj)
        yield
    finally:
        for obj in reversed(objects):
            if client.get(path_to(obj)):
                client.send("DELETE", path_to(obj), {"propagationPolicy": "Background"})
        until("the objects to go", lambda: not any(client.get(path_to(obj)) for obj in objects))


@contextmanager
def admission(
    lab: Lab, group: str, resource: str, *patches: str, when: str = "true", on_update: bool = False
) -> Iterator[None]:
    """A real MutatingAdmissionPolicy applies these CEL JSON patches to the harness's own objects."""
    name = f"fault-{random_tag(6)}"
    operations = ["CREATE", "UPDATE"] if on_update else ["CREATE"]
    rules = [
        {"apiGroups": [one_group], "apiVersions": ["*"], "resources": [one], "operations": operations}
        for one_group, one in ((group, resource), ("", "serviceaccounts"))
    ]
    # The same policy marks a canary, which shows when the API server has loaded or dropped it.
    is_canary = f"object.metadata.name == '{name}'"
    canary = thing("v1", "ServiceAccount", name, "default")
    canary["metadata"]["labels"] = {"mlconform.dev/run": "canary"}
    mark = add("/metadata/annotations", {"seen": "yes"})
    expression = (
        f"has(object.metadata.name) && {is_canary} ? [{mark}] : ({when}) ? [{', '.join(patches)}] : []"
    )
    spec = {
        "matchConstraints": {
            "resourceRules": rules,
            "objectSelector": {"matchExpressions": [{"key": "mlconform.dev/run", "operator": "Exists"}]},
        },
        "reinvocationPolicy": "Never",
        "mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": expression}}],
    }
    client = admin(lab)

    def active() -> bool:
        return (
            "annotations"
            in client.send("POST", path_to(canary, named=False), canary, dryRun="All")["metadata"]
        )

    policy = thing(_ADMISSION, "MutatingAdmissionPolicy", name, spec=spec)
    try:
        with existing(
            lab, policy, thing(_ADMISSION, "MutatingAdmissionPolicyBinding", name, spec={"policyName": name})
        ):
            until("the admission policy to take effect", active)
            yield
    finally:
        until("the admission policy to be dropped", lambda: not active())


def _cel(value: Any) -> str:
    """CEL wants the items of a list or a map to be of one type."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)}: dyn({_cel(item)})" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(f"dyn({_cel(item)})" for item in value) + "]"
    return json.dumps(value)


def add(path: str, value: Any) -> str:
    return f"JSONPatch{{op: 'add', path: '{path}', value: {_cel(value)}}}"


def remove(path: str) -> str:
    return f"JSONPatch{{op: 'remove', path: '{path}'}}"


@contextmanager
def stopped(lab: Lab, service: str) -> Iterator[None]:
    lab.control("cluster", "stop", name=service)
    try:
        yield
    finally:
        lab.control("cluster", "start", name=service)


@contextmanager
def kueue_configured(lab: Lab, patch: Object, *, publish: bool = True) -> Iterator[None]:
    lab.control("cluster", "kueue_config", patch=patch, publish=publish)
    try:
        yield
    finally:
        lab.control("cluster", "kueue_config", patch=None, publish=True)


def payload_edited(module: str, old: str, new: str) -> Injection:
    """Runs get a copy of a payload with one passage changed, through the target's `extensions`."""
    source = (paths.FIXTURES / "payloads" / f"{module}.py").read_text()
    if old not in source:
        raise Inconclusive(f"The payload {module} no longer holds {old!r}, which a fault changes.")
    with tempfile.TemporaryDirectory(prefix="mlconform-fault-") as folder:
        Path(folder, "payloads").mkdir()
        Path(folder, "payloads", f"{module}.py").write_text(source.replace(old, new))
        yield {"extensions": folder}


def volume_wiped(lab: Lab) -> Injection:
    """Each training pod finds the checkpoints gone."""
    wipe = {
        "name": "wipe",
        "image": python_image(lab),
        "command": ["sh", "-c", "rm -rf /data/*/checkpoint-*"],
        "volumeMounts": [{"name": "data", "mountPath": "/data"}],
    }
    is_training = "'jobset.sigs.k8s.io/jobset-name' in object.metadata.labels"
    with admission(lab, "", "pods", add("/spec/initContainers", [wipe]), when=is_training):
        yield {}
