"""Whether Kueue manages a job at all, by its kind and by its namespace."""

from harness.kube.inventory.jobs import GenericJob
from harness.kube.inventory.objects import FieldRef
from harness.kube.inventory.versions import Version
from harness.kube.operators.kueue.config import THROUGH_PODS
from harness.kube.operators.kueue.names import QUEUE_LABEL

_SINCE = {"ray.io/rayservice": (0, 17), "sparkoperator.k8s.io/sparkapplication": (0, 17)}
_ALWAYS = {
    *("batch/job", "pod", *THROUGH_PODS, "jobset.x-k8s.io/jobset", "trainer.kubeflow.org/trainjob"),
    *("ray.io/rayjob", "ray.io/raycluster", "workload.codeflare.dev/appwrapper"),
    *(f"kubeflow.org/{name}job" for name in ("mpi", "pytorch", "tf", "xgboost", "paddle", "jax")),
}


def frameworks_of(kueue: Version) -> set[str]:
    return _ALWAYS | {name for name, since in _SINCE.items() if kueue >= since}


def queue_label(job: GenericJob, kueue: Version) -> FieldRef | None:
    """Before 0.15 an annotation did as well."""
    annotation = job.obj.at("metadata", "annotations", QUEUE_LABEL)
    by_annotation = (
        kueue < (0, 15) and job.owner != "Job" and annotation.value and isinstance(annotation.value, str)
    )
    return job.label(QUEUE_LABEL) or (annotation if by_annotation else None)


def integrations_for(job: GenericJob, kueue: Version) -> list[str]:
    """Any one of these makes Kueue manage it."""
    kind = job.obj.kind
    # Before 0.15 the integration of a pod's owner did not bring that of pods with it.
    of_pods = ["pod", *(sorted(THROUGH_PODS) if kueue >= (0, 15) else ())]
    if kind.group == "apps":
        on_pods = job.labels[0].at(QUEUE_LABEL).value or not job.label(QUEUE_LABEL)
        return list(dict.fromkeys([kind.name.lower(), *(of_pods if on_pods else ())]))
    if job.queues_pods:
        return of_pods
    if kind.name == "RayService" and kueue < _SINCE["ray.io/rayservice"]:
        return ["ray.io/raycluster"]
    return ["batch/job" if kind.group == "batch" else f"{kind.group}/{kind.name.lower()}"]
