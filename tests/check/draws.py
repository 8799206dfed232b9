"""Random small setups, each under names of its own, so that many can share one control plane."""

from tests.check.setups import (
    GPU,
    KUEUE,
    QUEUE,
    configuration,
    flavor,
    groups,
    kube_object,
    local,
    queue,
)

HOST, RACK, CLAIMED = "kubernetes.io/hostname", "example.com/rack", "example.com/claimed"
WISH = "kueue.x-k8s.io/podset-"
FRAMEWORKS = [
    *("batch/job", "pod", "deployment", "statefulset", "jobset.x-k8s.io/jobset"),
    *("trainer.kubeflow.org/trainjob", "ray.io/rayjob", "ray.io/raycluster", "ray.io/rayservice"),
    *("kubeflow.org/pytorchjob", "kubeflow.org/tfjob", "kubeflow.org/mpijob"),
    *("leaderworkerset.x-k8s.io/leaderworkerset", "workload.codeflare.dev/appwrapper"),
]


def common():
    """What all draws share."""
    mappings = [{"name": CLAIMED, "deviceClassNames": ["cards"]}]
    settings = configuration(resources={"deviceClassMappings": mappings})
    scheduling = {"nodeSelector": {"disk": "s"}, "tolerations": [{"key": "dear", "operator": "Exists"}]}
    sandbox = {"handler": "sandbox", "overhead": {"podFixed": {"cpu": "250m"}}, "scheduling": scheduling}
    return [
        settings | {"integrations": {"frameworks": FRAMEWORKS}},
        kube_object("node.k8s.io/v1", "RuntimeClass", "sandbox", **sandbox),
    ]


class Draw:
    def __init__(self, random, tag):
        self.random, self.tag = random, tag
        self.flavors = [f"{tag}-a", f"{tag}-b"]
        self.has_topology = random.random() < 0.3

    def sometimes(self, chance, **fields):
        return fields if self.random.random() < chance else {}

    def objects(self, kinds):
        """With one queue and one job for each of these kinds."""
        random, tag = self.random, self.tag
        made = [kube_object("v1", "Namespace", tag, labels={"team": "ours"}), *self.pools(), *self.limits()]
        cohorts = [f"{tag}-left", f"{tag}-left", f"{tag}-right", None]
        for name in cohorts[1:3] if random.random() < 0.3 else ():
            spec = {"parentName": f"{tag}-top"} | self.sometimes(0.5, resourceGroups=groups(self.quota(True)))
            made.append(kube_object(KUEUE, "Cohort", name, spec=spec))
        for index, kind in enumerate(kinds):
            name, cohort = f"{tag}-q{index}", random.choice(cohorts)
            odd = self.sometimes(0.03, stopPolicy="Hold") | self.sometimes(0.2, queueingStrategy="StrictFIFO")
            selectors = [
                None,
                *({"matchLabels": {"team": team}} for team in ("ours", "ours", "ours", "theirs")),
            ]
            odd |= self.sometimes(0.12, namespaceSelector=random.choice(selectors))
            made += [queue(name, self.quota(bool(cohort)), cohort, **odd), local(name, tag)]
            labels = {QUEUE: name if random.random() < 0.98 else "mistyped"}
            made += KINDS[kind](self, f"j{index}", labels)
        return made

    def quota(self, has_parent):
        random = self.random

        def row(scale):
            nominal = random.choice([0, 4, 8, 16, 16, 32, 32]) * scale
            limits = self.sometimes(0.3, borrowingLimit=random.randint(0, 4))
            limits |= self.sometimes(0.3, lendingLimit=random.randint(0, nominal))
            return nominal, limits if has_parent else {}

        covered = {GPU: 1} | self.sometimes(0.97, cpu=2, memory=2**32) | self.sometimes(0.7, **{CLAIMED: 1})
        return {
            name: {resource: row(scale) for resource, scale in covered.items()}
            for name in random.sample(self.flavors, random.randint(1, 2))
        }

    def pools(self):
        random, tag, made = self.random, self.tag, []
        taint = [{"key": "dear", "effect": "NoSchedule"}]
        if self.has_topology:
            levels = [
                {"nodeLabel": one} for one in random.choice([[HOST], [RACK, HOST], [RACK, HOST], [RACK]])
            ]
            made.append(kube_object(KUEUE, "Topology", tag, spec={"levels": levels}))
        for name in self.flavors:
            spec = {"nodeLabels": {"pool": name}} | self.sometimes(0.1, nodeTaints=taint)
            spec |= self.sometimes(0.1, tolerations=[{"key": "dear", "operator": "Exists"}])
            spec |= self.sometimes(0.8 * self.has_topology, topologyName=tag)
            made += [flavor(name, **spec)] * (random.random() < 0.98)
            shape = {"cpu": random.choice(["4", "16", "64"]), GPU: random.choice(["2", "4", "8", "8"])}
            tainted = self.sometimes(0.1, taints=taint)
            for number in range(random.choice([1, 2, 3, 4])):
                labels = {
                    "pool": name,
                    HOST: f"{name}{number}",
                    RACK: f"r{number % 2}",
                    "disk": random.choice("sh"),
                }
                room = shape | {"memory": "64Gi", "pods": "110"}
                status = {"allocatable": room, "conditions": [{"type": "Ready", "status": "True"}]}
                made.append(
                    kube_object("v1", "Node", f"{name}{number}", labels=labels, spec=tainted, status=status)
                )
        return made

    def limits(self):
        random, tag = self.random, self.tag
        bounds = random.choice([{"max": {"cpu": 2}}, {"default": {"cpu": 3}}, {"min": {"cpu": 1}}])
        hard = {random.choice([f"requests.{GPU}", f"requests.{GPU}", "pods"]): random.choice([2, 6, 20])}
        request = {"name": "card", "exactly": {"deviceClassName": "cards", "count": random.randint(1, 3)}}
        claim = {"spec": {"devices": {"requests": [request]}}}
        limit_range = self.made("v1", "LimitRange", "range", None, limits=[{"type": "Container", **bounds}])
        return [
            kube_object("resource.k8s.io/v1", "ResourceClaimTemplate", "cards", tag, spec=claim),
            *[limit_range] * (random.random() < 0.08),
            *[self.made("v1", "ResourceQuota", "cap", None, hard=hard)] * (random.random() < 0.1),
        ]

    def template(self, container="main", *, small=False, labels=None, **spec):
        random = self.random
        limits = self.sometimes(0.7, cpu=random.choice(["500m", 1, 3, 6]))
        limits |= {"cpu": 1} if small else {GPU: random.choice([1, 1, 2, 2, 4, 8])}
        main = {"name": container, "image": "example", "resources": {"limits": limits}}
        spec |= self.sometimes(0.12, nodeSelector={"pool": random.choice(self.flavors)})
        spec |= self.sometimes(0.08, nodeSelector={"disk": "s"})
        spec |= self.sometimes(0.5, tolerations=[{"key": "dear", "operator": "Exists"}])
        spec |= self.sometimes(0.06, runtimeClassName="sandbox")
        helper = {
            "name": "helper",
            "image": "example",
            "resources": {"requests": {"cpu": random.choice([1, 5])}},
        }
        spec |= self.sometimes(0.1, initContainers=[helper | self.sometimes(0.5, restartPolicy="Always")])
        if random.random() < 0.04:
            spec["resourceClaims"] = [{"name": "card", "resourceClaimTemplateName": "cards"}]
            main["resources"]["claims"] = [{"name": "card"}]
        metadata = {"labels": labels} if labels else {}
        if random.random() < (0.6 if self.has_topology else 0.02):
            level = random.choice([HOST, RACK, RACK])
            wishes = [("required-topology", level)] * 2 + [
                ("preferred-topology", level),
                ("unconstrained-topology", "true"),
            ]
            metadata["annotations"] = {WISH + key: value for key, value in [random.choice(wishes)]}
        return {"metadata": metadata, "spec": {"containers": [main], **spec}}

    def count(self):
        return self.random.choice([1, 1, 2, 2, 3, 4])

    def job_spec(self):
        count = self.count()
        return {"parallelism": count, "completions": count, "template": self.template(restartPolicy="Never")}

    def made(self, version, kind, name, labels, **spec):
        return kube_object(version, kind, name, self.tag, labels, spec=spec)

    def ray_cluster(self):
        count = self.count()
        workers = {"groupName": "gpu", "replicas": count, "minReplicas": count, "maxReplicas": count}
        workers |= self.sometimes(0.2, numOfHosts=2) | {"rayStartParams": {}, "template": self.template()}
        head = {"rayStartParams": {}, "template": self.template(small=True)}
        return {"headGroupSpec": head, "workerGroupSpecs": [workers]}

    def replicas(self, container, first):
        return {
            first: {"replicas": 1, "template": self.template(container, small=first == "Launcher")},
            "Worker": {"replicas": self.count(), "template": self.template(container)},
        }


def _job(draw, name, labels):
    return [
        draw.made("batch/v1", "Job", name, labels, **draw.job_spec(), **draw.sometimes(0.5, suspend=True))
    ]


def _partial_job(draw, name, labels):
    job = draw.made("batch/v1", "Job", name, labels, **draw.job_spec() | {"parallelism": 6, "completions": 6})
    job["metadata"]["annotations"] = {"kueue.x-k8s.io/job-min-parallelism": str(draw.count())}
    return [job]


def _cron_job(draw, name, labels):
    template = {"metadata": {"labels": labels}, "spec": draw.job_spec()}
    return [draw.made("batch/v1", "CronJob", name, None, schedule="0 3 * * *", jobTemplate=template)]


def _replicated(kind):
    def make(draw, name, labels):
        spec = {"selector": {"matchLabels": {"app": name}}, "template": draw.template(labels={"app": name})}
        return [draw.made("apps/v1", kind, name, labels, replicas=draw.count(), **spec)]

    return make


def _pods(draw, name, labels, count=1):
    template, made = draw.template(restartPolicy="Never"), []
    for index in range(count):
        pod = draw.made("v1", "Pod", f"{name}-{index}", dict(labels), **template["spec"])
        pod["metadata"]["annotations"] = dict(template["metadata"].get("annotations", {}))
        made.append(pod)
    return made


def _pod_group(draw, name, labels):
    pods = _pods(draw, name, labels | {"kueue.x-k8s.io/pod-group-name": name}, draw.count() + 1)
    for pod in pods:
        pod["metadata"]["annotations"]["kueue.x-k8s.io/pod-group-total-count"] = str(len(pods))
    return pods


def _job_set(draw, name, labels):
    jobs = [
        {"name": f"part{index}", "replicas": draw.random.randint(1, 2), "template": {"spec": draw.job_spec()}}
        for index in range(draw.random.randint(1, 2))
    ]
    return [draw.made("jobset.x-k8s.io/v1alpha2", "JobSet", name, labels, replicatedJobs=jobs)]


def _train_job(draw, name, labels):
    step = {"labels": {"trainer.kubeflow.org/trainjob-ancestor-step": "trainer"}}
    node = {"name": "node", "template": {"metadata": step, "spec": {"template": draw.template("node")}}}
    runtime = {"mlPolicy": {"numNodes": draw.count()}, "template": {"spec": {"replicatedJobs": [node]}}}
    trainer = draw.sometimes(0.5, numNodes=draw.count())
    trainer |= draw.sometimes(0.3, resourcesPerNode={"limits": {GPU: draw.count()}})
    reference, version = {"name": name, "kind": "TrainingRuntime"}, "trainer.kubeflow.org/v1alpha1"
    return [
        draw.made(version, "TrainingRuntime", name, None, **runtime),
        draw.made(version, "TrainJob", name, labels, runtimeRef=reference, trainer=trainer),
    ]


def _ray_job(draw, name, labels):
    spec = {"entrypoint": "true", "shutdownAfterJobFinishes": draw.random.random() < 0.95}
    spec |= draw.sometimes(0.5, submissionMode=draw.random.choice(["HTTPMode", "SidecarMode"]))
    return [draw.made("ray.io/v1", "RayJob", name, labels, rayClusterSpec=draw.ray_cluster(), **spec)]


def _leader_worker_set(draw, name, labels):
    group = {"size": draw.count() + 1, "workerTemplate": draw.template()}
    group |= draw.sometimes(0.5, leaderTemplate=draw.template())
    version = "leaderworkerset.x-k8s.io/v1"
    return [
        draw.made(version, "LeaderWorkerSet", name, labels, replicas=draw.count(), leaderWorkerTemplate=group)
    ]


def _app_wrapper(draw, name, labels):
    inner = draw.random.choice([_job, _pods, KINDS["PyTorchJob"]])(draw, name, {})
    components = [{"template": one} for one in inner]
    return [draw.made("workload.codeflare.dev/v1beta2", "AppWrapper", name, labels, components=components)]


def _workload(draw, name, labels):
    pods = {"name": "main", "count": draw.count(), "template": {"spec": draw.template()["spec"]}}
    return [draw.made(KUEUE, "Workload", name, None, queueName=labels[QUEUE], podSets=[pods])]


def _inference_service(draw, name, labels):
    predictor = draw.template("kserve-container")["spec"]
    return [draw.made("serving.kserve.io/v1beta1", "InferenceService", name, labels, predictor=predictor)]


def _with(version, kind, key, part):
    return lambda draw, name, labels: [draw.made(version, kind, name, labels, **{key: part(draw)})]


KINDS = {
    "Job": _job,
    "partly admitted Job": _partial_job,
    "CronJob": _cron_job,
    "Deployment": _replicated("Deployment"),
    "StatefulSet": _replicated("StatefulSet"),
    "Pod": _pods,
    "pod group": _pod_group,
    "JobSet": _job_set,
    "TrainJob": _train_job,
    "RayJob": _ray_job,
    "RayCluster": lambda draw, name, labels: [
        draw.made("ray.io/v1", "RayCluster", name, labels, **draw.ray_cluster())
    ],
    "RayService": _with("ray.io/v1", "RayService", "rayClusterConfig", Draw.ray_cluster),
    "PyTorchJob": _with(
        "kubeflow.org/v1", "PyTorchJob", "pytorchReplicaSpecs", lambda d: d.replicas("pytorch", "Master")
    ),
    "TFJob": _with("kubeflow.org/v1", "TFJob", "tfReplicaSpecs", lambda d: d.replicas("tensorflow", "Chief")),
    "MPIJob": _with(
        "kubeflow.org/v2beta1", "MPIJob", "mpiReplicaSpecs", lambda d: d.replicas("main", "Launcher")
    ),
    "LeaderWorkerSet": _leader_worker_set,
    "AppWrapper": _app_wrapper,
    "Workload": _workload,
    "InferenceService": _inference_service,
}
