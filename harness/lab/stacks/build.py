"""The controllers that a stack's go.mod pins, built together with their manifests."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.lab.install import go, kubernetes, manifests
from harness.lab.install.programs import cached, run
from harness.lab.supervisor.part import PartContext, Say


@dataclass(frozen=True)
class Pinned:
    module: str
    program: str
    crds: str
    webhooks: str


PINNED = {
    "kueue": Pinned("sigs.k8s.io/kueue", "kueue", "config/components/crd/bases", "config/components/webhook"),
    "trainer": Pinned(
        "github.com/kubeflow/trainer/v2",
        "trainer-controller-manager",
        "manifests/base/crds",
        "manifests/base/webhook",
    ),
    "jobset": Pinned(
        "sigs.k8s.io/jobset", "jobset", "config/components/crd/bases", "config/components/webhook"
    ),
}


def versions(stack: str) -> dict[str, str]:
    required = go.versions(Path(__file__).with_name(stack))
    return {name: required[pinned.module] for name, pinned in PINNED.items()}


def build(stack: str, say: Say) -> Path:
    """A folder with `bin/<program>`, and each controller's own `<name>/crds` and `<name>/webhooks`."""
    files = {
        f"{name}/{kind}": (pinned.module, inside)
        for name, pinned in PINNED.items()
        for kind, inside in (("crds", pinned.crds), ("webhooks", pinned.webhooks))
    }
    source = Path(__file__).with_name(stack)
    return go.build(f"stack-{stack}", source, say, title="Kueue, JobSet and Trainer", files=files)


def install(ctx: PartContext) -> Path:
    return build(ctx.stack, ctx.say)


def shipped_objects(stack: str, name: str, say: Say) -> list[dict[str, Any]]:
    """One controller's CRDs and webhook configurations."""
    built = build(stack, say)

    def make(folder: Path) -> None:
        kubectl, found = kubernetes.install(say)["kubectl"], {}
        for each in PINNED:
            texts = [file.read_text() for file in sorted((built / each / "crds").glob("*_*.yaml"))]
            texts.append(run([kubectl, "kustomize", built / each / "webhooks"]))
            found[each] = [body for body in manifests.parse(texts) if body["kind"] != "Service"]
        (folder / "all.json").write_text(json.dumps(found))

    return list(json.loads((cached("manifests", [built.name], make, say) / "all.json").read_text())[name])
