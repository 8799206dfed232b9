"""What a case wants run in a pod, and the manifest that the target makes of it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from harness.core import paths
from harness.core.target.cluster import ClusterSection
from harness.kube.kinds import OWNER_LABEL
from harness.kube.objects import Object
from harness.kube.site import Site

_DEFAULT_USER = 65532
_GRACE_SECONDS = 20
_IMPORTS = re.compile(r"^from \.(\w+) import|^from \. import (.+)$", re.MULTILINE)


@dataclass(frozen=True)
class Program:
    """A module in `fixtures/payloads/`, or in the target's `extensions`, and how to run it."""

    module: str = "hold"
    args: Sequence[str] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    accelerator: Mapping[str, str] = field(default_factory=dict)
    torch: bool = False
    in_jobset: bool = False
    near_training: bool = False  # rather on a node with one of the case's training pods
    claim: str | None = None  # mounted at /data
    device_claim: str | None = None
    node: str | None = None
    node_selector: Mapping[str, str] = field(default_factory=dict)
    avoid: Mapping[str, str] = field(default_factory=dict)  # never on a node with a pod that has these labels


def mirrored(image: str, mirror: str | None) -> str:
    """A mirror stands in for Docker Hub alone."""
    name = image.removeprefix("docker.io/")
    host, slash, _ = name.partition("/")
    if not mirror or (slash and ("." in host or ":" in host or host == "localhost")):
        return image
    return f"{mirror.rstrip('/')}/{name if slash else f'library/{name}'}"


def image_of(program: Program, settings: ClusterSection) -> str:
    return mirrored((program.torch and settings.images.torch) or settings.images.python, settings.mirror)


def payload_files(site: Site, *modules: str) -> dict[str, str]:
    """The modules' sources, with those of the siblings that they import."""
    own = site.run.target.extensions
    folders = [*([own / "payloads"] if own else []), paths.FIXTURES / "payloads"]
    files, pending = {}, ["__init__", *modules]
    while pending:
        if (name := f"{pending.pop().strip()}.py") not in files:
            file = next((folder / name for folder in folders if (folder / name).exists()), folders[0] / name)
            files[name] = file.read_text(encoding="utf-8-sig")
            pending += [
                part for one, many in _IMPORTS.findall(files[name]) for part in (one or many).split(",")
            ]
    return dict(sorted(files.items()))


def placement(site: Site, program: Program) -> Object:
    settings = site.settings
    secret = site.run_name if settings.pull_secret_namespace else settings.pull_secret
    return {
        "nodeSelector": {**settings.node_selector, **program.node_selector},
        "tolerations": settings.tolerations,
        "runtimeClassName": settings.runtime_class if program.accelerator or program.device_claim else None,
        "imagePullSecrets": [{"name": secret}] if secret else None,
    }


def pod_manifest(site: Site, name: str, program: Program, payload: str, labels: Mapping[str, str]) -> Object:
    settings = site.settings
    user = {"auto": None if site.facts.openshift else _DEFAULT_USER, "unset": None}.get(
        str(settings.run_as_user), settings.run_as_user
    )
    small, large = ({"cpu": "100m", "memory": "1Gi"}, {"cpu": "2", "memory": "4Gi"})
    if not program.torch:
        # CUDA's context alone takes a few hundred MiB.
        small, large = {"cpu": "10m", "memory": "32Mi"}, {"cpu": "1", "memory": "1Gi"}
    return site.render(
        "pod",
        name,
        extra_labels={**labels, OWNER_LABEL: name},
        image=image_of(program, settings),
        command=["python3", "-u", "-m", f"payload.{program.module}"],
        args=list(program.args),
        env=dict(program.env),
        requests=small | dict(program.accelerator),
        limits=large | dict(program.accelerator),
        payload=payload,
        in_jobset=program.in_jobset,
        near_training=program.near_training,
        claim=program.claim,
        device_claim=program.device_claim,
        node=program.node,
        avoid=dict(program.avoid),
        placement=placement(site, program),
        priority_class=settings.priority_class or site.run_name,
        autoscaled=settings.autoscaled,
        lifetime=max(1, int(site.lifetime)),
        grace=round(_GRACE_SECONDS * max(1, site.run.target.timeouts.scale)),
        user=user,
    )


def as_template(pod: Object) -> Object:
    metadata = {key: value for key, value in pod["metadata"].items() if key in ("labels", "annotations")}
    return {"metadata": metadata, "spec": pod["spec"]}
