"""A copy of the user's own runtime that is safe to run beside production."""

from copy import deepcopy
from pathlib import PurePosixPath

from harness.core.errors import Inconclusive
from harness.core.nested import dig, merged
from harness.core.target.cluster import OwnRuntime
from harness.kube.objects import Object
from harness.kube.pods.cluster import Cluster
from harness.kube.pods.spec import Program, as_template

_STEP = "trainer.kubeflow.org/trainjob-ancestor-step"
_FROM_OUR_POD = ("priorityClassName", "activeDeadlineSeconds", "nodeSelector")
_ADDED_TO = ("tolerations", "imagePullSecrets")


def _trainer_container(spec: Object, own: OwnRuntime) -> Object:
    for job in dig(spec, "template", "spec", "replicatedJobs", default=[]):
        if job["name"] == "node" and dig(job, "template", "metadata", "labels", _STEP) == "trainer":
            for container in job["template"]["spec"]["template"]["spec"]["containers"]:
                if container["name"] == "node":
                    return container  # type: ignore[no-any-return]
    raise Inconclusive(
        f"{own.kind} {own.name} has no trainer job and container named `node`.", code="bad_input"
    )


def read_spec(cluster: Cluster, own: OwnRuntime) -> Object:
    spec: Object = cluster.client.send("GET", cluster.path(own.kind, own.name))["spec"]
    return spec


def accelerators_of(cluster: Cluster, spec: Object, own: OwnRuntime) -> dict[str, str]:
    """What its trainer asks for besides CPU and memory; else the target's one accelerator."""
    limits = dig(_trainer_container(spec, own), "resources", "limits", default={})
    return {name: str(amount) for name, amount in limits.items() if "/" in name} or dict(cluster.accelerator)


def safe_copy(cluster: Cluster, spec: Object, own: OwnRuntime, name: str) -> Object:
    """With our labels, priority and deadline, and without its own mount of the checkpoint folder."""
    spec, ours = deepcopy(spec), as_template(cluster.pod_manifest(name, Program(in_jobset=True)))
    trainer, labels = _trainer_container(spec, own), {"metadata": {"labels": ours["metadata"]["labels"]}}
    wanted = accelerators_of(cluster, spec, own)
    trainer["resources"] = merged(trainer.get("resources"), {"limits": wanted, "requests": wanted})
    mounts = trainer.pop("volumeMounts", [])
    if kept := [m for m in mounts if not PurePosixPath(m["mountPath"]).is_relative_to(own.checkpoint_dir)]:
        trainer["volumeMounts"] = kept
    for job in spec["template"]["spec"]["replicatedJobs"]:
        theirs = job["template"]["spec"]["template"]["spec"]
        changes = {key: ours["spec"][key] for key in _FROM_OUR_POD if key in ours["spec"]}
        changes |= {
            key: [*theirs.get(key, []), *ours["spec"][key]] for key in _ADDED_TO if key in ours["spec"]
        }
        pod = {"metadata": ours["metadata"], "spec": changes}
        job["template"] = merged(job["template"], labels | {"spec": {"template": pod}})
    spec["template"] = merged(spec["template"], labels)
    return spec
