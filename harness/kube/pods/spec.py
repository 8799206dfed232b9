"""What a case wants run in a pod, and the manifest that the target makes of it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness.core import paths
from harness.core.secrets import public
from harness.core.support.nested import merged
from harness.core.target.cluster import ClusterSection
from harness.kube.case.run_scope import RunScope
from harness.kube.labels import OWNER_LABEL
from harness.kube.objects import Object

_DEFAULT_USER = 65532
_GRACE_SECONDS = 20
_NO_SIDECAR = {"sidecar.istio.io/inject": "false"}  # one that is not native keeps a Job from ending
_GROUPS = ("resuming", "services", "launchers")
_IMPORTS = re.compile(r"^from \.(\w+) import|^from \. import (.+)$", re.MULTILINE)


@dataclass(frozen=True)
class Program:
    """What to run in a pod. By default it prints the event `started`, with its `args` and `env`, and waits to
    be stopped.

    - `module` is a payload in `fixtures/payloads/` or in the target's `extensions`, and gets `args` and
      `env`. `image` and `command` take the place of the target's Python image and of the module; `torch`
      picks its torch image.
    - `accelerator` is the resources that it asks for. `claim` is mounted at `/data`, and `device_claim` names
      a ResourceClaim.
    - `node`, `node_selector` and `avoid` (the labels of pods that it shares no node with) place it.
    - `pod_spec` and `container` are JSON merge patches over the pod's spec and its container.
    - The fixtures set `in_jobset`, `near_training` and `helpers`.
    """

    module: str = "hold"
    args: Sequence[str] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    accelerator: Mapping[str, str] = field(default_factory=dict)
    torch: bool = False
    in_jobset: bool = False
    near_training: bool = False  # rather on a node with one of the case's training pods
    claim: str | None = None
    device_claim: str | None = None
    node: str | None = None
    node_selector: Mapping[str, str] = field(default_factory=dict)
    avoid: Mapping[str, str] = field(default_factory=dict)
    image: str | None = None
    command: Sequence[str] = ()
    pod_spec: Mapping[str, Any] = field(default_factory=dict)
    container: Mapping[str, Any] = field(default_factory=dict)
    helpers: Sequence[str] = ()  # more modules, which the harness runs in the pod over `exec`


def mirrored(image: str, mirror: str | None) -> str:
    """A mirror stands in for Docker Hub alone."""
    name = image.removeprefix("docker.io/")
    host, slash, _ = name.partition("/")
    if not mirror or (slash and ("." in host or ":" in host or host == "localhost")):
        return image
    return f"{mirror.rstrip('/')}/{name if slash else f'library/{name}'}"


def image_of(program: Program, settings: ClusterSection) -> str:
    image = program.image or (program.torch and settings.images.torch) or settings.images.python
    return mirrored(image, settings.mirror)


def payload_source(module: str, before: Sequence[Path] = ()) -> str:
    """A payload is known by its plain name. In a pod all lie in one folder, so each imports the others as siblings."""
    ours = paths.FIXTURES / "payloads"
    files = [folder / f"{module}.py" for folder in (*before, ours, *(ours / group for group in _GROUPS))]
    file = next((file for file in files if file.exists()), files[0])
    source = file.read_text(encoding="utf-8-sig").replace("\nfrom ..", "\nfrom .")
    return public(source) if file.is_relative_to(paths.FIXTURES) else source


def payload_files(scope: RunScope, *modules: str) -> dict[str, str]:
    """The modules' sources, with those of the siblings that they import."""
    others = [folder for folder in paths.data_folders(scope.run.target.extensions) if folder != paths.DATA]
    folders = [folder / "payloads" for folder in reversed(others)]
    files, pending = {}, ["__init__", *modules]
    while pending:
        module = pending.pop().strip()
        if (name := f"{module}.py") not in files:
            files[name] = payload_source(module, folders)
            pending += [
                each for one, many in _IMPORTS.findall(files[name]) for each in (one or many).split(",")
            ]
    return dict(sorted(files.items()))


def sizes(*, torch: bool) -> tuple[dict[str, str], dict[str, str]]:
    """A pod's requests and limits, but for accelerators. CUDA's context alone takes a few hundred MiB."""
    if torch:
        return {"cpu": "100m", "memory": "1Gi"}, {"cpu": "2", "memory": "4Gi"}
    return {"cpu": "10m", "memory": "32Mi"}, {"cpu": "1", "memory": "1Gi"}


def placement(scope: RunScope, program: Program) -> Object:
    settings = scope.settings
    secret = scope.run_name if settings.pull_secret_namespace else settings.pull_secret
    has_device = bool(program.accelerator or program.device_claim)
    # A pod that must join a given node has to get past that node's taint, with a device or without.
    tainted = has_device or program.node
    return {
        "nodeSelector": {**settings.selector_for(has_device), **program.node_selector},
        "tolerations": settings.tolerations_for(program.accelerator) if tainted else settings.tolerations,
        "runtimeClassName": settings.runtime_class if has_device else None,
        "imagePullSecrets": [{"name": secret}] if secret else None,
    }


def pod_manifest(
    scope: RunScope, name: str, program: Program, payload: str, labels: Mapping[str, str]
) -> Object:
    settings = scope.settings
    by_word = {"auto": None if scope.facts.openshift else _DEFAULT_USER, "unset": None}
    requests, limits = sizes(torch=program.torch)
    pod = scope.render(
        "pod",
        name,
        extra_labels={**_NO_SIDECAR, **labels, OWNER_LABEL: name},
        image=image_of(program, settings),
        command=list(program.command) or ["python3", "-u", "-m", f"payload.{program.module}"],
        args=list(program.args),
        env=dict(program.env),
        requests=requests | dict(program.accelerator),
        limits=limits | dict(program.accelerator),
        payload=payload,
        in_jobset=program.in_jobset,
        near_training=program.near_training,
        claim=program.claim,
        device_claim=program.device_claim,
        node=program.node,
        avoid=dict(program.avoid),
        placement=placement(scope, program),
        priority_class=settings.priority_class or scope.run_name,
        autoscaled=settings.autoscaled,
        lifetime=max(1, int(scope.lifetime)),
        grace=round(_GRACE_SECONDS * max(1, scope.run.target.timeouts.scale)),
        user=by_word.get(str(settings.run_as_user), settings.run_as_user),
    )
    first, *others = pod["spec"]["containers"]
    containers = {"containers": [merged(first, dict(program.container)), *others]}
    return pod | {"spec": merged(pod["spec"] | containers, dict(program.pod_spec))}


def with_fs_group(pod: Object) -> Object:
    """A new volume often belongs to root. With this the kubelet opens it to the pod's user."""
    context = pod["spec"].get("securityContext", {})
    group = {"fsGroup": context.get("runAsUser", _DEFAULT_USER), "fsGroupChangePolicy": "OnRootMismatch"}
    return pod | {"spec": pod["spec"] | {"securityContext": group | context}}


def as_template(pod: Object) -> Object:
    metadata = {key: value for key, value in pod["metadata"].items() if key in ("labels", "annotations")}
    return {"metadata": metadata, "spec": pod["spec"]}
