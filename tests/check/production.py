"""A sound setup of 256 accelerators, with work of every kind, by a name of each object."""

from copy import deepcopy

from tests.check.setups import GPU, KUEUE, PRIORITY, QUEUE, configuration, flavor, groups, kube_object, queue

MODEL, RACK, HOST = "nvidia.com/gpu.product", "example.com/rack", "kubernetes.io/hostname"
H100, A100 = "NVIDIA-H100-80GB-HBM3", "NVIDIA-A100-SXM4-80GB"
REQUIRED = "kueue.x-k8s.io/podset-required-topology"
FRAMEWORKS = [
    *(
        "batch/job",
        "jobset.x-k8s.io/jobset",
        "trainer.kubeflow.org/trainjob",
        "ray.io/rayjob",
        "ray.io/raycluster",
    ),
    *("kubeflow.org/pytorchjob", "kubeflow.org/mpijob", "workload.codeflare.dev/appwrapper"),
    *("pod", "deployment", "statefulset", "leaderworkerset.x-k8s.io/leaderworkerset"),
]


def template(gpus, name="main", annotations=None, **spec):
    limits = {"cpu": 8 * gpus or 1, "memory": f"{64 * gpus or 2}Gi"} | ({GPU: gpus} if gpus else {})
    container = {"name": name, "image": "example", "resources": {"limits": limits}}
    metadata = {"metadata": {"annotations": annotations}} if annotations else {}
    return metadata | {"spec": {"containers": [container], **spec}}


def labelled_template(name, gpus):
    return template(gpus) | {"metadata": {"labels": {"app": name}}}


def batch_spec(count, gpus, **more):
    return {
        "parallelism": count,
        "completions": count,
        "template": template(gpus, restartPolicy="Never", **more),
    }


def work(version, kind, name, local, spec, namespace="research", priority="batch"):
    labels = {QUEUE: local, PRIORITY: priority, "team": namespace}
    return kube_object(version, kind, name, namespace, labels, spec=spec)


def gpu_node(name, model, rack):
    labels = {HOST: name, MODEL: model, RACK: rack}
    allocatable = {"cpu": "96", "memory": "1Ti", GPU: "8", "pods": "110"}
    taints = [{"key": GPU, "value": "present", "effect": "NoSchedule"}]
    return kube_object(
        "v1", "Node", name, labels=labels, spec={"taints": taints}, status={"allocatable": allocatable}
    )


def _quota(gpus, **limits):
    amounts = {"cpu": 11 * gpus, "memory": f"{100 * gpus}Gi", GPU: gpus}
    return {name: (amount, dict(limits)) for name, amount in amounts.items()}


def _queues():
    tolerations = [{"key": GPU, "operator": "Exists", "effect": "NoSchedule"}]
    homes = {"inference": "serving", "pretraining": "research", "experiments": "research"}
    return {
        "topology": kube_object(
            KUEUE, "Topology", "hall", spec={"levels": [{"nodeLabel": RACK}, {"nodeLabel": HOST}]}
        ),
        "h100": flavor("h100", nodeLabels={MODEL: H100}, tolerations=list(tolerations), topologyName="hall"),
        "a100": flavor("a100", nodeLabels={MODEL: A100}, tolerations=list(tolerations)),
        "company": kube_object(
            KUEUE, "Cohort", "company", spec={"resourceGroups": groups({"a100": _quota(16)})}
        ),
        "research": kube_object(KUEUE, "Cohort", "research", spec={"parentName": "company"}),
        "inference": queue("inference", {"a100": _quota(64, borrowingLimit=0)}, "company", "Any"),
        "pretraining": queue("pretraining", {"h100": _quota(128)}, "research", "Any"),
        "experiments": queue("experiments", {"a100": _quota(48)}, "research"),
        "high": kube_object(KUEUE, "WorkloadPriorityClass", "serving", value=1000),
        "low": kube_object(KUEUE, "WorkloadPriorityClass", "batch", value=10),
        "configuration": configuration(integrations={"frameworks": list(FRAMEWORKS)}),
        **{
            f"namespace {name}": kube_object("v1", "Namespace", name, labels={"queued": "yes"})
            for name in homes.values()
        },
        **{
            f"to {name}": kube_object(KUEUE, "LocalQueue", name, home, spec={"clusterQueue": name})
            for name, home in homes.items()
        },
    }


def _training():
    trainer = {"metadata": {"labels": {"trainer.kubeflow.org/trainjob-ancestor-step": "trainer"}}}
    nodes = [
        {"name": "node", "template": trainer | {"spec": {"backoffLimit": 0, "template": template(8, "node")}}}
    ]
    restarts = {"failurePolicy": {"maxRestarts": 3}}
    runtime = {
        "mlPolicy": {"numNodes": 1},
        "template": {"spec": {"replicatedJobs": nodes} | deepcopy(restarts)},
    }
    cluster = {
        "headGroupSpec": {"rayStartParams": {}, "template": template(0)},
        "workerGroupSpecs": [
            {"groupName": "gpus", "replicas": 4, "rayStartParams": {}, "template": template(4)}
        ],
    }
    torch = {
        name: {"replicas": count, "template": template(8, "pytorch")}
        for name, count in (("Master", 1), ("Worker", 3))
    }
    mpi = {"Launcher": {"template": template(0)}, "Worker": {"replicas": 2, "template": template(8)}}
    wrapped = kube_object("batch/v1", "Job", "wrapped", spec=batch_spec(2, 4))
    ranks = {
        f"rank {index}": work("v1", "Pod", f"rank-{index}", "experiments", template(4)["spec"])
        for index in range(2)
    }
    for rank in ranks.values():
        rank["metadata"]["labels"]["kueue.x-k8s.io/pod-group-name"] = "ring"
        rank["metadata"]["annotations"] = {"kueue.x-k8s.io/pod-group-total-count": "2"}
    shards = [{"name": "shard", "replicas": 2, "template": {"spec": batch_spec(2, 2) | {"backoffLimit": 0}}}]
    return ranks | {
        "runtime": kube_object(
            "trainer.kubeflow.org/v1alpha1", "ClusterTrainingRuntime", "torch-large", spec=runtime
        ),
        "train": work(
            *("trainer.kubeflow.org/v1alpha1", "TrainJob", "base", "pretraining"),
            {"runtimeRef": {"name": "torch-large"}, "trainer": {"numNodes": 16}},
        ),
        "racked": work(
            "batch/v1", "Job", "racked", "pretraining", batch_spec(4, 8, annotations={REQUIRED: RACK})
        ),
        "job": work("batch/v1", "Job", "tune", "experiments", batch_spec(4, 8)),
        "cron": kube_object(
            *("batch/v1", "CronJob", "nightly", "research"),
            spec={
                "schedule": "@daily",
                "jobTemplate": {"metadata": {"labels": {QUEUE: "experiments"}}, "spec": batch_spec(1, 1)},
            },
        ),
        "jobset": work(
            "jobset.x-k8s.io/v1alpha2",
            "JobSet",
            "shards",
            "experiments",
            {"replicatedJobs": shards} | restarts,
        ),
        "ray": work(
            "ray.io/v1",
            "RayJob",
            "search",
            "experiments",
            {"shutdownAfterJobFinishes": True, "backoffLimit": 3, "rayClusterSpec": cluster},
        ),
        "torch": work("kubeflow.org/v1", "PyTorchJob", "ddp", "experiments", {"pytorchReplicaSpecs": torch}),
        "mpi": work("kubeflow.org/v2beta1", "MPIJob", "reduce", "experiments", {"mpiReplicaSpecs": mpi}),
        "wrapper": work(
            "workload.codeflare.dev/v1beta2",
            "AppWrapper",
            "bundle",
            "experiments",
            {"components": [{"template": wrapped}]},
        ),
        "notebook": work(
            *("apps/v1", "Deployment", "notebook", "experiments"),
            {
                "replicas": 2,
                "selector": {"matchLabels": {"app": "notebook"}},
                "template": labelled_template("notebook", 1),
            },
        ),
    }


def _serving():
    def serving(version, kind, name, spec):
        return work(version, kind, name, "inference", spec, "serving", "serving")

    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "embedder"}
    group = {"size": 2, "leaderTemplate": template(8), "workerTemplate": template(8)}
    predictor = {"minReplicas": 1, "maxReplicas": 4, **template(2, "kserve-container")["spec"]}
    embedder = {
        "selector": {"matchLabels": {"app": "embedder"}},
        "template": labelled_template("embedder", 1),
    }
    return {
        "service": serving("serving.kserve.io/v1beta1", "InferenceService", "chat", {"predictor": predictor}),
        "embedder": serving("apps/v1", "Deployment", "embedder", embedder),
        "autoscaler": kube_object(
            *("autoscaling/v2", "HorizontalPodAutoscaler", "embedder", "serving"),
            spec={"scaleTargetRef": target, "minReplicas": 2, "maxReplicas": 8},
        ),
        "groups": serving(
            "leaderworkerset.x-k8s.io/v1",
            "LeaderWorkerSet",
            "large",
            {"replicas": 2, "leaderWorkerTemplate": group},
        ),
    }


def production():
    """Judge it with `inference` named as inference. Each model has four racks of four nodes."""
    nodes = {
        f"{pool}-{index}": gpu_node(f"{pool}-{index}", model, f"{pool}-rack-{index // 4}")
        for pool, model in (("h100", H100), ("a100", A100))
        for index in range(16)
    }
    return _queues() | _training() | _serving() | nodes
