"""The controllers that a stack's go.mod pins. Each is built, and its manifests are read, on first use."""

import json
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.lab.install import go, kubernetes, manifests
from harness.lab.install.programs import cached, run
from harness.lab.stacks.releases import CURRENT, RELEASES
from harness.lab.supervisor.part import PartContext, Say


@dataclass(frozen=True)
class Pinned:
    title: str
    module: str
    crds: str
    jobs: tuple[str, ...] = ()
    """Its kinds that Kueue integrates."""
    program: str | None = None
    """Its main package within the module, if the go.mod has it as a `tool`."""
    webhooks: str | None = None
    templates: tuple[str, ...] = ()
    """Its kinds that those jobs are made from."""


PINNED = {
    "kueue": Pinned(
        "Kueue",
        "sigs.k8s.io/kueue",
        "config/components/crd/bases",
        program="/cmd/kueue",
        webhooks="config/components/webhook",
    ),
    "trainer": Pinned(
        "Trainer",
        "github.com/kubeflow/trainer/v2",
        "manifests/base/crds",
        ("TrainJob",),
        "/cmd/trainer-controller-manager",
        "manifests/base/webhook",
        ("TrainingRuntime", "ClusterTrainingRuntime"),
    ),
    "jobset": Pinned(
        "JobSet",
        "sigs.k8s.io/jobset",
        "config/components/crd/bases",
        ("JobSet",),
        "",
        "config/components/webhook",
    ),
    "lws": Pinned(
        "LeaderWorkerSet",
        "sigs.k8s.io/lws",
        "config/crd/bases",
        ("LeaderWorkerSet",),
        "/cmd",
        "config/webhook",
    ),
    "mpi-operator": Pinned(
        "the MPI operator",
        "github.com/kubeflow/mpi-operator",
        "manifests/base",
        ("MPIJob",),
        "/cmd/mpi-operator",
    ),
    "training-operator": Pinned(
        "the training operator",
        "github.com/kubeflow/training-operator",
        "manifests/base/crds",
        ("PyTorchJob", "TFJob", "XGBoostJob", "PaddleJob", "JAXJob"),
        "/cmd/training-operator.v1",
        "manifests/base/webhook",
    ),
    "ray": Pinned(
        "KubeRay",
        "github.com/ray-project/kuberay/ray-operator",
        "config/crd/bases",
        ("RayJob", "RayCluster", "RayService"),
    ),
    "appwrapper": Pinned(
        "AppWrapper", "github.com/project-codeflare/appwrapper", "config/crd/bases", ("AppWrapper",)
    ),
    "spark": Pinned(
        "Spark's operator", "github.com/kubeflow/spark-operator/v2", "config/crd/bases", ("SparkApplication",)
    ),
}
PAIRED = ("kueue", "trainer", "jobset")
"""Those whose releases must match. Every stack takes the others from the current one."""
_READ_TOO = {
    "TrainJob": (*PINNED["trainer"].templates, "JobSet"),
    "RayJob": ("RayCluster",),
    "RayService": ("RayCluster",),
}


def home_of(name: str, stack: str) -> str:
    return stack if name in PAIRED else CURRENT


def versions(stack: str) -> dict[str, str]:
    required = {each: go.versions(Path(__file__).with_name(each)) for each in {stack, CURRENT}}
    return {name: required[home_of(name, stack)][pinned.module] for name, pinned in PINNED.items()}


def build(stack: str, say: Say, names: Iterable[str] = PAIRED) -> Path:
    """A folder with `<name>/crds` and `<name>/webhooks` for all of a stack's own, and `bin/<name>` for these."""
    source = Path(__file__).with_name(stack)
    files = {
        f"{name}/{kind}": (pinned.module, inside)
        for name, pinned in PINNED.items()
        for kind, inside in (("crds", pinned.crds), ("webhooks", pinned.webhooks))
        if inside and home_of(name, stack) == stack
    }
    tools = [
        go.Tool(name, f"{PINNED[name].module}{PINNED[name].program}", PINNED[name].title) for name in names
    ]
    return go.build_some(f"stack-{stack}", source, tools, say, files=files, tags=RELEASES[stack].build_tags)


def program(ctx: PartContext, name: str, stack: str | None = None) -> Path:
    """Those that start with the cluster are built with it, since one build keeps all cores busy."""
    home = home_of(name, stack or ctx.stack)
    starting = [
        each
        for each, pinned in PINNED.items()
        if not stack and each in ctx.setup.add_ons and pinned.program is not None
    ]
    if "trainer" in starting:
        starting.append("jobset")
    names = dict.fromkeys([*(each for each in starting if home_of(each, ctx.stack) == home), name])
    return build(home, ctx.say, names) / "bin" / name


def kueue_without_root(stack: str, say: Say) -> Path:
    """A copy of Kueue that looks for its metrics certificate under `./etc`.

    No setting moves that path, and without root the lab can mount nothing on `/etc`.
    """
    built = build(stack, say, ["kueue"])

    def make(folder: Path) -> None:
        original = (built / "bin" / "kueue").read_bytes()
        (folder / "kueue").write_bytes(original.replace(b"/etc/kueue/metrics/", b"etc//kueue/metrics/"))
        (folder / "kueue").chmod(0o755)

    return cached("kueue-without-root", [built.name], make, say) / "kueue"


def shipped_objects(stack: str, name: str, say: Say) -> list[dict[str, Any]]:
    """One controller's CRDs and webhook configurations. It is not built for that."""
    built = build(home_of(name, stack), say, ())

    def make(folder: Path) -> None:
        texts = [file.read_text() for file in sorted((built / name / "crds").glob("*.*_*.yaml"))]
        if PINNED[name].webhooks:
            texts.append(run([kubernetes.install(say)["kubectl"], "kustomize", built / name / "webhooks"]))
        # The training operator ships an older MPIJob, under the name that the MPI operator's has.
        objects = [
            body
            for body in manifests.parse(texts)
            if body["kind"] != "Service"
            and (name, body["metadata"]["name"]) != ("training-operator", "mpijobs.kubeflow.org")
        ]
        (folder / "all.json").write_text(json.dumps(objects))

    return list(json.loads((cached(f"manifests-{name}", [built.name], make, say) / "all.json").read_text()))


def integrated_kinds(stack: str) -> list[str]:
    """The kinds beyond Kubernetes' own that this stack's Kueue can manage."""
    lacking = RELEASES[stack].not_integrated
    return [kind for pinned in PINNED.values() for kind in pinned.jobs if kind not in lacking]


def job_crds(stack: str, kinds: Collection[str], say: Say) -> list[dict[str, Any]]:
    """The CRDs of these kinds of job, with those that their integrations read, such as Trainer's runtimes."""
    wanted = {*kinds, *(other for kind in kinds for other in _READ_TOO.get(kind, ()))}
    return [
        body
        for name, pinned in PINNED.items()
        if wanted.intersection((*pinned.jobs, *pinned.templates))
        for body in shipped_objects(stack, name, say)
        if body["kind"] == "CustomResourceDefinition" and body["spec"]["names"]["kind"] in wanted
    ]
