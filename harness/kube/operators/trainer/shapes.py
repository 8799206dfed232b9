"""The pods that a runtime, a TrainJob or a JobSet makes."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from harness.core.support.nested import dig, merged
from harness.kube.inventory.fields import FLAG, TEXT, vet
from harness.kube.inventory.items import Inventory, Item, ObjectKind, Spot
from harness.kube.inventory.shapes import RESOURCES, PodSet, Shape, ShapeSource, pod_spec
from harness.kube.inventory.workloads import count_at, is_made_by_another, job_pods

_GROUP = "trainer.kubeflow.org"
STEP_LABEL = f"{_GROUP}/trainjob-ancestor-step"
_RUNTIMES = {
    kind.name: kind
    for kind in (ObjectKind(_GROUP, "ClusterTrainingRuntime", False), ObjectKind(_GROUP, "TrainingRuntime"))
}
_JOBS = [{"name!": TEXT, "template": {"metadata": {"labels": {}}}}]
_TARGETED = [{"targetJobs": [{"name!": TEXT}]}]


def _pod_sets(runtime: Item, job: Item | None) -> list[PodSet]:
    jobs = runtime.at("spec", "template", "spec", "replicatedJobs")
    vet(jobs, _JOBS)
    mpi = vet(runtime.at("spec", "mlPolicy", "mpi"), {"runLauncherAsNode": FLAG})
    launcher_trains = dig(mpi, "runLauncherAsNode", default=False)
    nodes = count_at(job.at("spec", "trainer", "numNodes"), -1) if job else -1
    resources = job and vet(job.at("spec", "trainer", "resourcesPerNode"), RESOURCES)
    found = []
    for spot in jobs.each():
        name, trains = (
            spot.value["name"],
            dig(spot.value, "template", "metadata", "labels", STEP_LABEL) == "trainer",
        )
        pods = job_pods(name, spot.at("template", "spec"), 1 if trains else count_at(spot.at("replicas")))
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
            spec = merged(
                spec, {key: value for key, value in pod_spec(patch).items() if "ontainers" not in key}
            )
        found.append(replace(pods, count=count, spec=spec))
    return found


def _patches(job: Item, name: str) -> Iterator[Spot]:
    """Each Trainer release names its overrides differently."""
    for field, inner in (("podSpecOverrides", ()), ("podTemplateOverrides", ("spec",))):
        vet(job.at("spec", field), _TARGETED)
        for one in job.at("spec", field).each():
            if any(target["name"] == name for target in one.value.get("targetJobs") or []):
                yield one.at(*inner)
    vet(job.at("spec", "runtimePatches"), [{"manager": TEXT}])
    for patch in job.at("spec", "runtimePatches").each():
        jobs = patch.at("trainingRuntimeSpec", "template", "spec", "replicatedJobs")
        # What Kueue wrote on admission is no wish of the job's.
        if vet(jobs, _JOBS) and not patch.value.get("manager", "").startswith("kueue."):
            yield from (
                one.at("template", "spec", "template", "spec")
                for one in jobs.each()
                if one.value["name"] == name
            )


def _runtime(item: Item, _: Inventory) -> Iterator[Shape]:
    yield Shape(item, _pod_sets(item, None), [item.at("metadata", "labels")], is_template=True)


def _train_job(item: Item, inventory: Inventory) -> Iterator[Shape]:
    if item.condition("Complete") or item.condition("Failed"):
        return
    named: dict[str, Any] = vet(item.at(), {"spec!": {"runtimeRef!": {"name!": TEXT, "kind": TEXT}}})["spec"][
        "runtimeRef"
    ]
    kind = _RUNTIMES.get(named.get("kind") or "ClusterTrainingRuntime")
    runtime = kind and inventory.find(kind, named["name"], item.namespace)
    labels = [item.at("metadata", "labels")]
    if runtime:
        yield Shape(item, _pod_sets(runtime, item), labels, uses=runtime)
        return
    # What the job itself asks is the least that it needs.
    trainer = item.at("spec", "trainer")
    resources = vet(trainer.at("resourcesPerNode"), RESOURCES)
    least = PodSet(
        "node", count_at(trainer.at("numNodes")), {"containers": [{"resources": resources}]}, trainer
    )
    gap = (
        inventory.lacks(f"Its runtime {named['name']}", kind)
        + ", so only what the job itself asks for is judged."
    )
    yield Shape(item, [least] if resources else [], labels, gaps=[gap])


def _job_set(item: Item, _: Inventory) -> Iterator[Shape]:
    jobs = item.at("spec", "replicatedJobs")
    if not (is_made_by_another(item) or item.condition("Completed") or item.condition("Failed")) and vet(
        jobs, _JOBS
    ):
        sets = [
            job_pods(one.value["name"], one.at("template", "spec"), count_at(one.at("replicas")))
            for one in jobs.each()
        ]
        yield Shape(item, sets, [item.at("metadata", "labels")])


SOURCES = (
    *(ShapeSource(kind, _runtime, only_labelled=False) for kind in _RUNTIMES.values()),
    ShapeSource(ObjectKind(_GROUP, "TrainJob"), _train_job, tuple(_RUNTIMES.values()), only_labelled=False),
    ShapeSource(ObjectKind("jobset.x-k8s.io", "JobSet"), _job_set),
)
