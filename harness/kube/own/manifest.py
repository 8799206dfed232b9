"""Reads the file that `cluster.own_runtime.manifest` names."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from harness.core.cases.kinds import JOB
from harness.core.errors import UsageError
from harness.core.support.documents import Loader
from harness.core.support.files import read_text
from harness.core.user_values import conceal_values
from harness.kube.inventory.objects import GroupKind, KubeObject
from harness.kube.inventory.schema import LABELS, TEXT, validate

RUNTIMES = ("TrainingRuntime", "ClusterTrainingRuntime")
_METADATA = {"name": TEXT, "generateName": TEXT, "labels": LABELS, "annotations": {}}
_OBJECT = {"apiVersion!": TEXT, "kind!": TEXT, "metadata!": _METADATA}


@dataclass(frozen=True)
class Manifest:
    kind: str  # the job kind's name
    job: KubeObject
    runtimes: list[KubeObject]


@cache
def read_manifest(file: Path) -> Manifest:
    kinds = {(one.group, one.name): name for name in JOB.names() if (one := JOB.load(name).kind)}
    objects = _objects_in(file)
    jobs = [obj for obj in objects if obj.kind[:2] in kinds]
    # The copy gets a headless Service of its own.
    for obj in (one for one in objects if one not in jobs and one.kind.name not in (*RUNTIMES, "Service")):
        raise UsageError(
            f"{obj.at()}: is no job that can be copied. Give one {' or '.join(name for _, name in kinds)}, and create "
            "what it refers to in cluster.namespace."
        )
    if len(jobs) != 1:
        raise UsageError(
            f"{file}: holds {len(jobs)} jobs. Give cluster.own_runtime.manifest a file with one."
        )
    return Manifest(kinds[jobs[0].kind[:2]], jobs[0], [obj for obj in objects if obj.kind.name in RUNTIMES])


def _objects_in(file: Path) -> list[KubeObject]:
    loader, found = Loader(), []
    for root in loader.documents(read_text(file), str(file)):
        body, lines = loader.build(root, str(file))
        if not isinstance(body, dict):
            raise UsageError(f"{file}:{lines[()]}: is no Kubernetes object. Give a job's manifest.")
        conceal_values(body)
        kind = GroupKind(
            str(body.get("apiVersion")).rpartition("/")[0], str(body.get("kind") or "The object")
        )
        found.append(KubeObject(kind, body, file=str(file), lines=lines))
        validate(found[-1].at(), _OBJECT)
    return found
