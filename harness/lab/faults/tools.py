"""The means by which cluster faults change the lab, each of which waits until it has taken effect."""

import json
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from harness.core.errors import Inconclusive
from harness.core.ownership.names import random_tag
from harness.kube.api.client import KubeClient
from harness.kube.labels import RANK_LABEL
from harness.kube.objects import Object
from harness.kube.pods.spec import payload_source
from harness.lab.cluster.admission import in_force, mutating, validating
from harness.lab.cluster.api import LabApi
from harness.lab.cluster.api import path_to as path_to
from harness.lab.cluster.api import until as until
from harness.lab.faults.registry import Injection, Injector, about
from harness.lab.lab import Lab
from harness.lab.supervisor.part import Started

IS_RANK = f"'{RANK_LABEL}' in object.metadata.labels"  # CEL for a pod that trains


def running(lab: Lab, component: str = "cluster") -> Started:
    started = lab.started(component)
    assert started
    return started


def admin(lab: Lab) -> KubeClient:
    return KubeClient(lab.kubeconfig, running(lab).target["cluster"]["context"], timeout=60, outage=60)


def lab_api(lab: Lab) -> LabApi:
    return LabApi.of(running(lab))


def python_image(lab: Lab) -> str:
    return str(running(lab).target["cluster"]["images"]["python"])


def deadlines(**seconds: float) -> Object:
    """The change to the lab's target that makes a failure by deadline quick."""
    return {"timeouts": {"cluster": seconds}}


def within(text: str, broken: Callable[[Lab], AbstractContextManager[None]], **seconds: float) -> Injector:
    """A fault that lasts as long as a block, and shortens these deadlines."""

    @about(text)
    def inject(lab: Lab) -> Injection:
        with broken(lab):
            yield deadlines(**seconds) if seconds else {}

    return inject


@contextmanager
def existing(lab: Lab, *objects: Object) -> Iterator[None]:
    """The objects exist while inside."""
    client = admin(lab)
    try:
        for obj in objects:
            client.send("POST", path_to(obj).rpartition("/")[0], obj)
        yield
    finally:
        lab_api(lab).delete_all(objects)


def _matching(group: str, resource: str, operations: Sequence[str]) -> Object:
    rule = {"apiGroups": [group], "apiVersions": ["*"], "resources": [resource], "operations": operations}
    ours = {"matchExpressions": [{"key": "mlconform.dev/run", "operator": "Exists"}]}
    # A Workload has none of its job's labels, so `when` must tell whose it is.
    return {"resourceRules": [rule]} | ({} if resource.startswith("workloads") else {"objectSelector": ours})


def admission(
    lab: Lab, group: str, resource: str, *patches: str, when: str = "true", on_update: bool = False
) -> AbstractContextManager[None]:
    """A real MutatingAdmissionPolicy applies these CEL JSON patches to the harness's own objects."""
    match = _matching(group, resource, ["CREATE", "UPDATE"] if on_update else ["CREATE"])
    expression = f"({when}) ? [{', '.join(patches)}] : []"
    return in_force(lab_api(lab), mutating(f"fault-{random_tag(6)}", match, expression))


def refusing(
    lab: Lab, group: str, resource: str, when: str, operation: str = "UPDATE"
) -> AbstractContextManager[None]:
    """A real ValidatingAdmissionPolicy refuses these requests about the harness's own objects."""
    match = _matching(group, resource, [operation])
    policy = validating(f"fault-{random_tag(6)}", match, f"!({when})", "a policy of this site forbids it")
    return in_force(lab_api(lab), policy)


def named(role: str) -> str:
    """CEL for an object that is, or belongs to, what a case made under this name."""
    name = "object.metadata.?name.orValue('') + object.metadata.?generateName.orValue('')"
    return f"({name} + object.metadata.?labels[?'mlconform.dev/owner'].orValue('')).contains('-{role}')"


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
    source = payload_source(module)
    if old not in source:
        raise Inconclusive(f"The payload {module} no longer holds {old!r}, which a fault changes.")
    with tempfile.TemporaryDirectory(prefix="mlconform-fault-") as folder:
        Path(folder, "payloads", module).parent.mkdir(parents=True)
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
    with admission(lab, "", "pods", add("/spec/initContainers", [wipe]), when=IS_RANK):
        yield {}
