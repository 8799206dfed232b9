"""The kinds that make up a cluster's state."""

from harness.kube.inventory.objects import (
    LIMIT_RANGE,
    NAMESPACE,
    NODE,
    PRIORITY_CLASS,
    RESOURCE_QUOTA,
    RUNTIME_CLASS,
    GroupKind,
)
from harness.kube.operators.kueue.names import GROUP
from harness.kube.operators.volcano.names import GROUP as VOLCANO_GROUP

CLUSTER_QUEUE = GroupKind(GROUP, "ClusterQueue", False)
COHORT = GroupKind(GROUP, "Cohort", False)
FLAVOR = GroupKind(GROUP, "ResourceFlavor", False)
TOPOLOGY = GroupKind(GROUP, "Topology", False)
ADMISSION_CHECK = GroupKind(GROUP, "AdmissionCheck", False)
WORKLOAD_PRIORITY = GroupKind(GROUP, "WorkloadPriorityClass", False)
LOCAL_QUEUE = GroupKind(GROUP, "LocalQueue")
WORKLOAD = GroupKind(GROUP, "Workload")
CONFIGURATION = GroupKind(f"config.{GROUP}", "Configuration", False)

POD_GROUP = GroupKind(VOLCANO_GROUP, "PodGroup")
VOLCANO_QUEUE = GroupKind(VOLCANO_GROUP, "Queue", False)

POD = GroupKind("", "Pod")
EVENT = GroupKind("", "Event")
CLAIM = GroupKind("", "PersistentVolumeClaim")
SERVICE_ACCOUNT = GroupKind("", "ServiceAccount")
STORAGE_CLASS = GroupKind("storage.k8s.io", "StorageClass", False)
DEVICE_CLASS = GroupKind("resource.k8s.io", "DeviceClass", False)
AUTOSCALER = GroupKind("autoscaling", "HorizontalPodAutoscaler")

JOB = GroupKind("batch", "Job")
CRON_JOB = GroupKind("batch", "CronJob")
DEPLOYMENT = GroupKind("apps", "Deployment")
REPLICA_SET = GroupKind("apps", "ReplicaSet")
STATEFUL_SET = GroupKind("apps", "StatefulSet")
JOB_SET = GroupKind("jobset.x-k8s.io", "JobSet")
TRAIN_JOB = GroupKind("trainer.kubeflow.org", "TrainJob")
RAY_JOB = GroupKind("ray.io", "RayJob")
RAY_CLUSTER = GroupKind("ray.io", "RayCluster")
PYTORCH_JOB = GroupKind("kubeflow.org", "PyTorchJob")
MPI_JOB = GroupKind("kubeflow.org", "MPIJob")
LEADER_WORKER_SET = GroupKind("leaderworkerset.x-k8s.io", "LeaderWorkerSet")
INFERENCE_SERVICE = GroupKind("serving.kserve.io", "InferenceService")

QUEUES = (FLAVOR, TOPOLOGY, ADMISSION_CHECK, WORKLOAD_PRIORITY, COHORT, CLUSTER_QUEUE, LOCAL_QUEUE)
# What decides whether a pod is let in and placed.
SURROUNDINGS = (
    *(NAMESPACE, NODE, LIMIT_RANGE, RESOURCE_QUOTA, PRIORITY_CLASS, RUNTIME_CLASS),
    *(STORAGE_CLASS, CLAIM, SERVICE_ACCOUNT, AUTOSCALER, DEVICE_CLASS, POD_GROUP, VOLCANO_QUEUE),
)
# Work of any other kind is found as the owner of one of these.
WORK = (
    *(POD, WORKLOAD, JOB, DEPLOYMENT, REPLICA_SET, STATEFUL_SET, JOB_SET, TRAIN_JOB),
    *(RAY_JOB, RAY_CLUSTER, PYTORCH_JOB, MPI_JOB, LEADER_WORKER_SET, INFERENCE_SERVICE),
)
KNOWN = {(kind.group, kind.name): kind for kind in (*QUEUES, *SURROUNDINGS, *WORK, CRON_JOB, EVENT)}

_OF_TRAINING, _OF_LWS = "training.kubeflow.org/job-name", "leaderworkerset.sigs.k8s.io/name"
BY_SELECTOR, BY_NAME = "spec.selector", "metadata.name"
# What each kind makes, and how a server finds those of one owner: a label that holds the owner's name, the
# owner's own selector, or a shared name. For any other kind, all the work in its namespace has to be read.
MAKES: dict[GroupKind, dict[GroupKind, str]] = {
    POD: {},
    WORKLOAD: {},
    JOB: {POD: BY_SELECTOR},
    DEPLOYMENT: {REPLICA_SET: BY_SELECTOR},
    REPLICA_SET: {POD: BY_SELECTOR},
    STATEFUL_SET: {POD: BY_SELECTOR},
    JOB_SET: {JOB: "jobset.sigs.k8s.io/jobset-name"},
    TRAIN_JOB: {JOB_SET: BY_NAME},
    RAY_JOB: {RAY_CLUSTER: "ray.io/originated-from-cr-name", JOB: BY_NAME},
    RAY_CLUSTER: {POD: "ray.io/cluster"},
    PYTORCH_JOB: {POD: _OF_TRAINING},
    MPI_JOB: {POD: _OF_TRAINING, JOB: "app"},
    LEADER_WORKER_SET: {STATEFUL_SET: _OF_LWS},
    INFERENCE_SERVICE: {DEPLOYMENT: "serving.kserve.io/inferenceservice"},
}


def qualified(kind: GroupKind) -> str:
    return f"{kind.name}.{kind.group}".rstrip(".")
