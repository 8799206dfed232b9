"""The pods that a runtime, a TrainJob or a JobSet makes."""

from collections.abc import Iterator
from dataclasses import replace

from harness.core.support.nested import dig, merged
from harness.kube.inventory.builtin_jobs import count_at, is_made_by_another, job_pods
from harness.kube.inventory.jobs import RESOURCES, GenericJob, JobReader, PodSet, pod_spec
from harness.kube.inventory.objects import FieldRef, GroupKind, Inventory, KubeObject
from harness.kube.inventory.schema import FLAG, TEXT, validate

_GROUP = "trainer.kubeflow.org"
STEP_LABEL = f"{_GROUP}/trainjob-ancestor-step"
_RUNTIMES = {
    kind.name: kind
    for kind in (GroupKind(_GROUP, "ClusterTrainingRuntime", False), GroupKind(_GROUP, "TrainingRuntime"))
}
_JOBS = [{"name!": TEXT, "template": {"metadata": {"labels": {}}}}]
_TARGETED = [{"targetJobs": [{"name!": TEXT}]}]


def _pod_sets(runtime: KubeObject, job: KubeObject | None) -> list[PodSet]:
    jobs = runtime.at("spec", "template", "spec", "replicatedJobs")
    validate(jobs, _JOBS)
    mpi = validate(runtime.at("spec", "mlPolicy", "mpi"), {"runLauncherAsNode": FLAG})
    launcher_trains = dig(mpi, "runLauncherAsNode", default=False)
    nodes = count_at(job.at("spec", "trainer", "numNodes"), -1) if job else -1
    resources = job and validate(job.at("spec", "trainer", "resourcesPerNode"), RESOURCES)
    found = []
    for ref in jobs.each():
        name = ref.value["name"]
        trains = dig(ref.value, "template", "metadata", "labels", STEP_LABEL) == "trainer"
        pods = job_pods(name, ref.at("template", "spec"), 1 if trains else count_at(ref.at("replicas")))
        count, spec = pods.count, dict(pods.spec)
        if trains:
            count = count_at(runtime.at("spec", "mlPolicy", "numNodes"), count)
        if nodes >= 0 and (name == "node" if mpi is not None else trains):
            count = max(nodes - 1, 1) if launcher_trains else nodes
        if resources and (trains or (launcher_trains and name == "node")):
            spec["containers"] = [
                one | {"resources": resources} if one.get("name") == "node" else one
                for one in spec.get("containers", [])
            ]
        for patch in _patches(job, name) if job else ():
            placement = {key: value for key, value in pod_spec(patch).items() if "ontainers" not in key}
            spec = merged(spec, placement)
        found.append(replace(pods, count=count, spec=spec))
    return found


def _patches(job: KubeObject, name: str) -> Iterator[FieldRef]:
    """Each Trainer release names its overrides differently."""
    for field, inner in (("podSpecOverrides", ()), ("podTemplateOverrides", ("spec",))):
        validate(job.at("spec", field), _TARGETED)
        for one in job.at("spec", field).each():
            if any(target["name"] == name for target in one.value.get("targetJobs") or []):
                yield one.at(*inner)
    validate(job.at("spec", "runtimePatches"), [{"manager": TEXT}])
    for patch in job.at("spec", "runtimePatches").each():
        jobs = patch.at("trainingRuntimeSpec", "template", "spec", "replicatedJobs")
        # What Kueue wrote on admission is no wish of the job's.
        if validate(jobs, _JOBS) and not patch.value.get("manager", "").startswith("kueue."):
            own = (one for one in jobs.each() if one.value["name"] == name)
            yield from (one.at("template", "spec", "template", "spec") for one in own)


def _runtime(obj: KubeObject, _: Inventory) -> Iterator[GenericJob]:
    yield GenericJob(obj, _pod_sets(obj, None), [obj.at("metadata", "labels")], is_template=True)


def _train_job(obj: KubeObject, inventory: Inventory) -> Iterator[GenericJob]:
    if obj.has_ended:
        return
    validate(obj.at(), {"spec!": {"runtimeRef!": {"name!": TEXT, "kind": TEXT}}})
    named = obj.get("spec", "runtimeRef")
    kind = _RUNTIMES.get(named.get("kind") or "ClusterTrainingRuntime")
    runtime = kind and inventory.find(kind, named["name"], obj.namespace)
    labels = [obj.at("metadata", "labels")]
    if runtime:
        yield GenericJob(obj, _pod_sets(runtime, obj), labels, uses=runtime)
        return
    # What the job itself asks is the least that it needs.
    trainer = obj.at("spec", "trainer")
    resources = validate(trainer.at("resourcesPerNode"), RESOURCES)
    spec = {"containers": [{"resources": resources}]}
    least = PodSet("node", count_at(trainer.at("numNodes")), spec, trainer)
    lacking = inventory.lacks(f"Its runtime {named['name']}", kind)
    gap = f"{lacking}, so only what the job itself asks for is judged."
    yield GenericJob(obj, [least] if resources else [], labels, gaps=[gap])


def _job_set(obj: KubeObject, _: Inventory) -> Iterator[GenericJob]:
    jobs = obj.at("spec", "replicatedJobs")
    if not (is_made_by_another(obj) or obj.has_ended) and validate(jobs, _JOBS):
        sets = [
            job_pods(one.value["name"], one.at("template", "spec"), count_at(one.at("replicas")))
            for one in jobs.each()
        ]
        yield GenericJob(obj, sets, [obj.at("metadata", "labels")])


READERS = (
    *(JobReader(kind, _runtime, only_labelled=False) for kind in _RUNTIMES.values()),
    JobReader(GroupKind(_GROUP, "TrainJob"), _train_job, tuple(_RUNTIMES.values()), only_labelled=False),
    JobReader(GroupKind("jobset.x-k8s.io", "JobSet"), _job_set),
)
