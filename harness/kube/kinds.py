"""The kinds of object that the harness touches, and the labels that mark its own."""

from collections.abc import Mapping
from dataclasses import dataclass

RUN_LABEL = "mlconform.dev/run"
EXPIRES_LABEL = "mlconform.dev/expires"
CASE_LABEL = "mlconform.dev/case"
OWNER_LABEL = "mlconform.dev/owner"  # on a pod: the object of ours that it belongs to
QUEUE_LABEL = "kueue.x-k8s.io/queue-name"
PRIORITY_LABEL = "kueue.x-k8s.io/priority-class"
JOB_UID_LABEL = "kueue.x-k8s.io/job-uid"

KUEUE = "kueue.x-k8s.io"
TRAINER = "trainer.kubeflow.org"
JOBSET = "jobset.x-k8s.io"
KSERVE = "serving.kserve.io"
DRA = "resource.k8s.io"
# The versions that the templates can speak, best first. Every other group is at v1.
SPOKEN = {
    KUEUE: ("v1beta2", "v1beta1"),
    TRAINER: ("v1alpha1",),
    JOBSET: ("v1alpha2",),
    KSERVE: ("v1beta1",),
    DRA: ("v1", "v1beta2"),
}


@dataclass(frozen=True)
class Kind:
    group: str
    plural: str
    namespaced: bool = True
    # Teardown goes wave by wave, since each wave's finalizers wait on the one before. None: never made.
    wave: int | None = None


KINDS = {
    "InferenceService": Kind(KSERVE, "inferenceservices", wave=0),
    "TrainJob": Kind(TRAINER, "trainjobs", wave=0),
    "Job": Kind("batch", "jobs", wave=0),
    "Pod": Kind("", "pods", wave=0),
    "ConfigMap": Kind("", "configmaps", wave=1),
    "TrainingRuntime": Kind(TRAINER, "trainingruntimes", wave=1),
    "ResourceClaim": Kind(DRA, "resourceclaims", wave=1),
    "PersistentVolumeClaim": Kind("", "persistentvolumeclaims", wave=1),
    "LocalQueue": Kind(KUEUE, "localqueues", wave=1),
    "ClusterQueue": Kind(KUEUE, "clusterqueues", False, wave=2),
    "WorkloadPriorityClass": Kind(KUEUE, "workloadpriorityclasses", False, wave=2),
    "ResourceFlavor": Kind(KUEUE, "resourceflavors", False, wave=3),
    "PersistentVolume": Kind("", "persistentvolumes", False),
    "Secret": Kind("", "secrets", wave=3),
    "PriorityClass": Kind("scheduling.k8s.io", "priorityclasses", False, wave=3),
    "Lease": Kind("coordination.k8s.io", "leases", wave=4),
    "Namespace": Kind("", "namespaces", False, wave=5),
    "Workload": Kind(KUEUE, "workloads"),
    "JobSet": Kind(JOBSET, "jobsets"),
    "ClusterTrainingRuntime": Kind(TRAINER, "clustertrainingruntimes", False),
    "Cohort": Kind(KUEUE, "cohorts", False),
    "Deployment": Kind("apps", "deployments"),
    "Service": Kind("", "services"),
    "Event": Kind("", "events"),
    "Node": Kind("", "nodes", False),
    "StorageClass": Kind("storage.k8s.io", "storageclasses", False),
    "DeviceClass": Kind(DRA, "deviceclasses", False),
}
# The kinds that run pods, each with what it makes besides a Workload.
DEPENDANTS = {"TrainJob": ("JobSet", "Job", "Pod"), "Job": ("Pod",), "InferenceService": ("Pod",), "Pod": ()}


class Routes:
    """Paths on one server, given the version that it serves of each group."""

    def __init__(self, served: Mapping[str, str]) -> None:
        self.served = served

    def serves(self, kind: str) -> bool:
        return KINDS[kind].group not in SPOKEN or KINDS[kind].group in self.served

    def api_version(self, kind: str) -> str:
        group = KINDS[kind].group
        return f"{group}/{self.served.get(group, SPOKEN.get(group, ('v1',))[0])}".lstrip("/")

    def path(self, kind: str, namespace: str | None = None, name: str | None = None) -> str:
        known = KINDS[kind]
        scope = f"/namespaces/{namespace}" if namespace and known.namespaced else ""
        root = "/apis" if known.group else "/api"
        return f"{root}/{self.api_version(kind)}{scope}/{known.plural}" + (f"/{name}" if name else "")
