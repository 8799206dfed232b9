"""The plane's processes, and which of them some files need.

It imports no client, so that the API server can be starting while that is imported.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Protocol

from harness.kube.inventory.objects import KubeObject
from harness.kube.objects import Object
from harness.kube.operators.kueue.names import QUEUE_LABEL
from harness.queues.model.setup import QueueSetup, Workload

# The kinds of job that Kueue integrates, by group, with each one's name in its Configuration.
INTEGRATIONS = {
    ("", "Pod"): "pod",
    ("batch", "Job"): "batch/job",
    **{("apps", kind): kind.lower() for kind in ("Deployment", "StatefulSet")},
    **{
        (group, kind): f"{group}/{kind.lower()}"
        for group, kinds in {
            "jobset.x-k8s.io": "JobSet",
            "trainer.kubeflow.org": "TrainJob",
            "ray.io": "RayJob RayCluster RayService",
            "kubeflow.org": "PyTorchJob TFJob XGBoostJob PaddleJob JAXJob MPIJob",
            "leaderworkerset.x-k8s.io": "LeaderWorkerSet",
            "workload.codeflare.dev": "AppWrapper",
            "sparkoperator.k8s.io": "SparkApplication",
        }.items()
        for kind in kinds.split()
    },
}


class Programs(Protocol):
    """The plane's processes, which the lab provides."""

    kubeconfig: Path
    context: str
    kueue_version: str
    kueue_api: str
    integrated: list[str]

    def launch(self, kinds: Collection[str], versions: Collection[str]) -> None: ...
    def wait_for_server(self) -> None: ...
    def restore(self, objects: Sequence[Object]) -> None: ...
    def drop(self, objects: Sequence[Object]) -> None: ...
    def launch_operators(self, unchecked: str) -> None: ...
    def start_kueue(self, configuration: Object) -> str: ...
    def launch_scheduler(self) -> None: ...
    def reconcile_errors(self) -> Mapping[tuple[str, str], Sequence[str]]: ...
    def queues_in_progress(self) -> set[str]: ...
    def require_alive(self) -> None: ...


def bound_for_a_queue(setup: QueueSetup) -> list[Workload]:
    """Other work is none of Kueue's business, and may be a mere patch."""
    takes_all = setup.settings.written.get("manageJobsWithoutQueueName")
    return [
        one
        for one in setup.workloads
        if not one.job.is_template
        and (
            takes_all
            or one.queue_label
            or one.local
            or one.job.opaque
            or QUEUE_LABEL in str(one.job.obj.body)
        )
    ]


def kinds_of(workloads: Iterable[Workload], beside: Iterable[KubeObject] = ()) -> set[str]:
    """Those of these jobs that Kueue integrates, and of the runtimes `beside` them."""
    named = {one.job.obj.kind.name for one in workloads if one.job.obj.kind[:2] in INTEGRATIONS}
    return named | {obj.kind.name for obj in beside if obj.kind.name.endswith("TrainingRuntime")}


def launch_for(setup: QueueSetup, programs: Programs) -> None:
    """With only the CRDs and the controllers that these files need."""
    every = (*setup.inventory, *setup.inventory.others)
    programs.launch(kinds_of(bound_for_a_queue(setup), every), {str(obj.body["apiVersion"]) for obj in every})
