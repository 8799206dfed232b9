"""The pods that a runtime or a TrainJob makes."""

from collections.abc import Iterator
from dataclasses import replace

from harness.core.support.nested import dig, merged
from harness.kube.inventory.amounts import is_device
from harness.kube.inventory.jobs import (
    RESOURCES,
    Flaw,
    GenericJob,
    JobReader,
    PodSet,
    count_at,
    if_true,
    kueue_annotations,
    pod_spec,
    pods_of,
)
from harness.kube.inventory.objects import FieldRef, GroupKind, Inventory, KubeObject
from harness.kube.inventory.schema import FLAG, TEXT, validate
from harness.kube.operators.jobset.pod_sets import REPLICATED_JOBS

_GROUP = "trainer.kubeflow.org"
STEP_LABEL = f"{_GROUP}/trainjob-ancestor-step"
_RUNTIMES = {
    kind.name: kind
    for kind in (GroupKind(_GROUP, "ClusterTrainingRuntime", False), GroupKind(_GROUP, "TrainingRuntime"))
}
_TARGETED = [{"targetJobs": [{"name!": TEXT}]}]
# Each release names a job's changes to its runtime's pods differently.
_OVERRIDES: dict[tuple[int, ...], str] = {
    (2, 0): "podSpecOverrides",
    (2, 1): "podTemplateOverrides",
    (2, 2): "runtimePatches",
}


def _pod_sets(runtime: KubeObject, job: KubeObject | None, *, merges: bool = False) -> list[PodSet]:
    """With `merges`, the job's resources are added to the runtime's, and otherwise they replace them."""
    jobs = runtime.at("spec", "template", "spec", "replicatedJobs")
    validate(jobs, REPLICATED_JOBS)
    policy = runtime.at("spec", "mlPolicy")
    mpi = validate(policy.at("mpi"), {"runLauncherAsNode": FLAG})
    launcher_trains = dig(mpi, "runLauncherAsNode", default=False)
    nodes = count_at(job.at("spec", "trainer", "numNodes"), -1) if job else -1
    sized_at = job.at("spec", "trainer", "resourcesPerNode") if job else None
    resources = validate(sized_at, RESOURCES) if sized_at else None
    found = []
    for ref in jobs.each():
        name, step = ref.value["name"], dig(ref.value, "template", "metadata", "labels", STEP_LABEL)
        trains, written = step == "trainer", ref.at("template", "spec")
        count = count_at(
            policy.at("numNodes") if trains and policy.value is not None else written.at("parallelism")
        )
        if nodes >= 0 and (name == "node" if mpi is not None else trains):
            count = max(nodes - 1, 1) if launcher_trains else nodes
        pods = pods_of(name, count * (1 if step else count_at(ref.at("replicas"))), written.at("template"))
        if resources and (trains or (launcher_trains and name == "node")):
            containers = [
                one | {"resources": merged(one.get("resources") if merges else None, resources)}
                if one.get("name") == "node"
                else one
                for one in pods.spec.get("containers", [])
            ]
            pods = replace(pods, spec={**pods.spec, "containers": containers}, sized_at=sized_at)
        for metadata, patch in _patches(job, name) if job else ():
            placement = {key: value for key, value in pod_spec(patch).items() if "ontainers" not in key}
            annotations = {**pods.annotations, **kueue_annotations(metadata)}
            pods = replace(pods, spec=merged(dict(pods.spec), placement), annotations=annotations)
        found.append(pods)
    return found


def _patches(job: KubeObject, name: str) -> Iterator[tuple[FieldRef, FieldRef]]:
    """The metadata and the spec of each change to these pods."""
    for field, inner in (("podSpecOverrides", ()), ("podTemplateOverrides", ("spec",))):
        validate(job.at("spec", field), _TARGETED)
        for one in job.at("spec", field).each():
            if any(target["name"] == name for target in one.value.get("targetJobs") or []):
                yield one.at("metadata"), one.at(*inner)
    validate(job.at("spec", "runtimePatches"), [{"manager": TEXT}])
    for patch in job.at("spec", "runtimePatches").each():
        jobs = patch.at("trainingRuntimeSpec", "template", "spec", "replicatedJobs")
        # What Kueue wrote on admission is no wish of the job's.
        if validate(jobs, REPLICATED_JOBS) and not (patch.value.get("manager") or "").startswith("kueue."):
            for pod in (
                one.at("template", "spec", "template") for one in jobs.each() if one.value["name"] == name
            ):
                yield pod.at("metadata"), pod.at("spec")


def _runtime(obj: KubeObject, _: Inventory) -> Iterator[GenericJob]:
    yield GenericJob(obj, _pod_sets(obj, None), [obj.at("metadata", "labels")], is_template=True)


def _devices(pod_sets: list[PodSet]) -> set[str]:
    containers = (one for pods in pod_sets for one in pods.spec.get("containers", []))
    return {
        name for one in containers for name in dig(one, "resources", "limits", default={}) if is_device(name)
    }


def _other_overrides(obj: KubeObject, inventory: Inventory) -> Iterator[Flaw]:
    release = inventory.platform.trainer[:2]
    own = _OVERRIDES.get(release, "runtimePatches")
    for field in _OVERRIDES.values():
        if field != own and obj.get("spec", field) is not None:
            problem = f"Trainer {'.'.join(map(str, release))}, which goes with this Kueue, has no {field}."
            yield Flaw(
                obj.at("spec", field), problem, f"Write it as {own}, or pass your own --kueue.", "the server"
            )


def _train_job(obj: KubeObject, inventory: Inventory) -> Iterator[GenericJob]:
    if obj.has_ended:
        return
    validate(obj.at(), {"spec!": {"runtimeRef!": {"name!": TEXT, "kind": TEXT}}})
    named = obj.get("spec", "runtimeRef")
    kind = _RUNTIMES.get(named.get("kind") or "ClusterTrainingRuntime")
    job = GenericJob(obj, [], [obj.at("metadata", "labels")], suspended=if_true(obj.at("spec", "suspend")))
    job.flaws += _other_overrides(obj, inventory)
    if runtime := kind and inventory.find(kind, named["name"], obj.namespace):
        replaced = _pod_sets(runtime, obj)
        sets = _pod_sets(runtime, obj, merges=True) if inventory.platform.trainer >= (2, 3) else replaced
        yield replace(job, pod_sets=sets, uses=runtime, chose_its_size=_devices(sets) <= _devices(replaced))
        return
    # What the job itself asks is the least that it needs.
    trainer = obj.at("spec", "trainer")
    if resources := validate(sized_at := trainer.at("resourcesPerNode"), RESOURCES):
        spec = {"containers": [{"resources": resources}]}
        job.pod_sets = [PodSet("node", count_at(trainer.at("numNodes")), spec, trainer, sized_at=sized_at)]
    job.references += [([kind], obj.at("spec", "runtimeRef", "name"))] if kind else []
    lacking = inventory.lacks(f"Its runtime {named['name']}", kind)
    yield replace(job, gaps=[f"{lacking}, so only what the job itself asks for is judged."])


READERS = (
    *(JobReader(kind, _runtime, only_labelled=False) for kind in _RUNTIMES.values()),
    JobReader(GroupKind(_GROUP, "TrainJob"), _train_job, tuple(_RUNTIMES.values()), only_labelled=False),
)
