"""Queue setups for the tests: one sound one, each way to break it, and other sound ones."""

import yaml

KUEUE = "kueue.x-k8s.io/v1beta2"
QUEUE, PRIORITY, GPU = "kueue.x-k8s.io/queue-name", "kueue.x-k8s.io/priority-class", "nvidia.com/gpu"
FRAMEWORKS = ["batch/job", "trainer.kubeflow.org/trainjob", "pod", "deployment"]


def kube_object(version, kind, name, namespace=None, labels=None, **body):
    metadata = (
        {"name": name}
        | ({"namespace": namespace} if namespace else {})
        | ({"labels": labels} if labels else {})
    )
    return {"apiVersion": version, "kind": kind, "metadata": metadata, **body}


def groups(flavors):
    """From {flavor: {resource: nominal or (nominal, other fields)}}."""

    def row(name, quota):
        nominal, more = quota if isinstance(quota, tuple) else (quota, {})
        return {"name": name, "nominalQuota": nominal, **more}

    listed = [
        {"name": flavor, "resources": [row(*item) for item in rows.items()]}
        for flavor, rows in flavors.items()
    ]
    return [{"coveredResources": list(next(iter(flavors.values()))), "flavors": listed}]


def queue(name, flavors, cohort=None, reclaim=None, **spec):
    spec |= {"cohortName": cohort} if cohort else {}
    spec |= {"preemption": {"reclaimWithinCohort": reclaim}} if reclaim else {}
    return kube_object(
        KUEUE, "ClusterQueue", name, spec={"namespaceSelector": {}, "resourceGroups": groups(flavors), **spec}
    )


def local(name, namespace="ml"):
    return kube_object(KUEUE, "LocalQueue", name, namespace, spec={"clusterQueue": name})


def flavor(name, **spec):
    return kube_object(KUEUE, "ResourceFlavor", name, spec=spec)


def pod(limits, name="main", **spec):
    return {"containers": [{"name": name, "image": "example", "resources": {"limits": dict(limits)}}], **spec}


def job(name, queue_name, limits, count=1, namespace="ml", **spec):
    body = {
        "parallelism": count,
        "completions": count,
        "template": {"spec": pod(limits, restartPolicy="Never", **spec)},
    }
    return kube_object("batch/v1", "Job", name, namespace, {QUEUE: queue_name}, spec=body)


def deployment(name, queue_name, limits, replicas=1, **spec):
    template = {"metadata": {"labels": {"app": name}}, "spec": pod(limits, **spec)}
    body = {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template}
    return kube_object("apps/v1", "Deployment", name, "ml", {QUEUE: queue_name}, spec=body)


def runtime(name, limits):
    labels = {"trainer.kubeflow.org/trainjob-ancestor-step": "trainer"}
    node = {
        "name": "node",
        "template": {"metadata": {"labels": labels}, "spec": {"template": {"spec": pod(limits, "node")}}},
    }
    spec = {"mlPolicy": {"numNodes": 1}, "template": {"spec": {"replicatedJobs": [node]}}}
    return kube_object("trainer.kubeflow.org/v1alpha1", "ClusterTrainingRuntime", name, spec=spec)


def node(name, accelerators):
    return kube_object(
        "v1", "Node", name, status={"allocatable": {"cpu": "64", "memory": "512Gi", GPU: str(accelerators)}}
    )


def configuration(**settings):
    usual = {"integrations": {"frameworks": list(FRAMEWORKS)}, "waitForPodsReady": {"timeout": "10m"}}
    return {"apiVersion": "config.kueue.x-k8s.io/v1beta2", "kind": "Configuration", **usual, **settings}


def sound():
    """By a name of each object. Inference owns four accelerators, and training borrows them."""
    own = {
        name: (amount, {"borrowingLimit": 0})
        for name, amount in {"cpu": 16, "memory": "64Gi", GPU: 4}.items()
    }
    predictor = {"minReplicas": 1, "maxReplicas": 2, **pod({GPU: 1}, "kserve-container")}
    return {
        "flavor": flavor("gpu"),
        "high": kube_object(KUEUE, "WorkloadPriorityClass", "serving", value=1000),
        "low": kube_object(KUEUE, "WorkloadPriorityClass", "batch", value=10),
        "inference": queue("inference", {"gpu": own}, "shared", "Any"),
        "training": queue("training", {"gpu": {"cpu": 0, "memory": 0, GPU: 0}}, "shared"),
        "to inference": local("inference"),
        "to training": local("training"),
        "runtime": runtime("torch", {"cpu": 2, GPU: 2}),
        "job": kube_object(
            "trainer.kubeflow.org/v1alpha1",
            "TrainJob",
            "tune",
            "ml",
            {QUEUE: "training", PRIORITY: "batch"},
            spec={"runtimeRef": {"name": "torch"}},
        ),
        "service": kube_object(
            "serving.kserve.io/v1beta1",
            "InferenceService",
            "chat",
            "ml",
            {QUEUE: "inference", PRIORITY: "serving"},
            spec={"predictor": predictor},
        ),
        "configuration": configuration(),
        "node": node("a", 16),
    }


def accelerators(setup, name):
    return setup[name]["spec"]["resourceGroups"][0]["flavors"][0]["resources"][2]


def _on_quota_for_one(setup):
    setup["service"]["spec"]["predictor"]["maxReplicas"] = 1
    accelerators(setup, "inference")["nominalQuota"] = 1
    del setup["job"], setup["runtime"]


def _from_a_serving_runtime(setup):
    spec = {
        "supportedModelFormats": [{"name": "llm", "autoSelect": True}],
        **pod({GPU: 2}, "kserve-container"),
    }
    setup["server"] = kube_object("serving.kserve.io/v1alpha1", "ClusterServingRuntime", "server", spec=spec)
    setup["service"]["spec"]["predictor"] = {"maxReplicas": 2, "model": {"modelFormat": {"name": "llm"}}}


def _shares_of_a_card(setup):
    cores, memory = "nvidia.com/gpucores", "nvidia.com/gpumem"
    none = {"borrowingLimit": 0}
    setup["inference"] = queue(
        "inference", {"gpu": {cores: (100, none), memory: (24000, none)}}, "shared", "Any"
    )
    borrowed = {cores: (0, {"borrowingLimit": 25}), memory: (0, {"borrowingLimit": 3000})}
    setup["training"] = queue("training", {"gpu": borrowed}, "shared")
    setup["runtime"] = runtime("torch", {cores: 40, memory: 6000})
    del setup["service"], setup["node"]


def _in_one_queue(setup):
    setup["job"]["metadata"]["labels"][QUEUE] = "inference"


def _cycle(setup):
    for name, parent in (("shared", "top"), ("top", "shared")):
        setup[name] = kube_object(KUEUE, "Cohort", name, spec={"parentName": parent})


def _other_flavor(setup):
    setup["other"] = flavor("other")
    setup["training"]["spec"]["resourceGroups"][0]["flavors"][0]["name"] = "other"


def _limit_range(setup):
    limits = [{"type": "Container", "max": {"cpu": "1"}}]
    setup["range"] = kube_object("v1", "LimitRange", "small", "ml", spec={"limits": limits})


def _clashing_labels(setup):
    setup["flavor"] = flavor("gpu", nodeLabels={"pool": "a100"})
    setup["job"] = job("tune", "training", {GPU: 1}, nodeSelector={"pool": "h100"})


# For each: how to break the sound setup, and the object and the field that a failure must name.
BROKEN = {
    "borrowingLimit 0": (
        lambda s: accelerators(s, "training").update(borrowingLimit=0),
        "ClusterQueue training",
        "borrowingLimit",
    ),
    "cohort typo": (
        lambda s: s["training"]["spec"].update(cohortName="sharde"),
        "ClusterQueue training",
        "cohortName",
    ),
    "inference's class deleted": (lambda s: s.pop("high"), "InferenceService ml/chat", "priority-class"),
    "training's class deleted": (lambda s: s.pop("low"), "TrainJob ml/tune", "priority-class"),
    "flavor missing": (lambda s: s.pop("flavor"), "ClusterQueue inference", "flavors[0].name"),
    "on hold": (
        lambda s: s["training"]["spec"].update(stopPolicy="Hold"),
        "ClusterQueue training",
        "stopPolicy",
    ),
    "lendingLimit 0": (
        lambda s: accelerators(s, "inference").update(lendingLimit=0),
        "ClusterQueue inference",
        "lendingLimit",
    ),
    "reclaim off": (
        lambda s: s["inference"]["spec"].pop("preemption"),
        "ClusterQueue inference",
        "reclaimWithinCohort",
    ),
    "cohort beyond nodes": (
        lambda s: s.update(
            cohort=kube_object(KUEUE, "Cohort", "shared", spec={"resourceGroups": groups({"gpu": {GPU: 64}})})
        ),
        "Cohort shared",
        "nominalQuota",
    ),
    "no pod integration": (
        lambda s: s["configuration"]["integrations"].update(frameworks=FRAMEWORKS[:2]),
        "Configuration",
        "frameworks",
    ),
    "no selector": (
        lambda s: s["training"]["spec"].pop("namespaceSelector"),
        "ClusterQueue training",
        "namespaceSelector",
    ),
    "wrong selector": (
        lambda s: s["training"]["spec"].update(
            namespaceSelector={"matchLabels": {"kubernetes.io/metadata.name": "other"}}
        ),
        "ClusterQueue training",
        "namespaceSelector",
    ),
    "one replica on quota for one": (_on_quota_for_one, "ClusterQueue inference", "nominalQuota"),
    "over quota by its runtime": (_from_a_serving_runtime, "ClusterQueue inference", "nominalQuota"),
    "over quota by its transformer": (
        lambda s: s["service"]["spec"].update(transformer=pod({GPU: 1})),
        "ClusterQueue inference",
        "nominalQuota",
    ),
    "shares of a card": (_shares_of_a_card, "ClusterQueue training", "borrowingLimit"),
    "queue name typo": (
        lambda s: s["job"]["metadata"]["labels"].update({QUEUE: "trainign"}),
        "TrainJob ml/tune",
        "queue-name",
    ),
    "uncovered": (
        lambda s: s.update(runtime=runtime("torch", {"ephemeral-storage": "1Gi"})),
        "ClusterQueue training",
        "coveredResources",
    ),
    "one queue, no preemption": (_in_one_queue, "ClusterQueue inference", "withinClusterQueue"),
    "cycle": (_cycle, "Cohort shared", "parentName"),
    "different flavors": (_other_flavor, "ClusterQueue training", "flavors[0].name"),
    "taint": (
        lambda s: s.update(flavor=flavor("gpu", nodeTaints=[{"key": "gpu", "effect": "NoSchedule"}])),
        "ClusterTrainingRuntime torch",
        "tolerations",
    ),
    "labels clash": (_clashing_labels, "Job ml/tune", "nodeSelector"),
    "LimitRange": (_limit_range, "LimitRange ml/small", "max.cpu"),
    "accelerator excluded": (
        lambda s: s["configuration"].update(resources={"excludeResourcePrefixes": ["nvidia.com"]}),
        "Configuration",
        "excludeResourcePrefixes",
    ),
    "old field in the new version": (
        lambda s: s["training"]["spec"].update(cohort=s["training"]["spec"].pop("cohortName")),
        "ClusterQueue training",
        "spec.cohort",
    ),
    "lends more than it owns": (
        lambda s: accelerators(s, "inference").update(lendingLimit=9),
        "ClusterQueue inference",
        "lendingLimit",
    ),
}


def broken(name):
    setup = sound()
    BROKEN[name][0](setup)
    return list(setup.values())


def _tenants(cohorts, reclaim, **spec):
    made = [flavor("gpu")]
    for index, cohort in enumerate(cohorts):
        name = f"team-{index}"
        made += [
            queue(name, {"gpu": {GPU: 4}}, cohort, reclaim, **spec),
            local(name),
            job(name, name, {GPU: 2}, 3),
        ]
    return made


def _claims():
    request = {"name": "gpu", "exactly": {"deviceClassName": "gpu.example.com", "count": 2}}
    claiming = job(
        "claims", "all", {"cpu": 1}, resourceClaims=[{"name": "gpu", "resourceClaimTemplateName": "two"}]
    )
    claiming["spec"]["template"]["spec"]["containers"][0]["resources"]["claims"] = [{"name": "gpu"}]
    mappings = [{"name": "example.com/gpu", "deviceClassNames": ["gpu.example.com"]}]
    return [
        flavor("any"),
        queue("all", {"any": {"cpu": 8, "example.com/gpu": 4}}),
        local("all"),
        node("a", 0),
        kube_object(
            "resource.k8s.io/v1",
            "ResourceClaimTemplate",
            "two",
            "ml",
            spec={"spec": {"devices": {"requests": [request]}}},
        ),
        claiming,
        configuration(resources={"deviceClassMappings": mappings}),
    ]


SOUND = {
    "owner and borrower": lambda: list(sound().values()),
    "one queue": lambda: [
        flavor("gpu"),
        queue("all", {"gpu": {GPU: 4}}),
        local("all"),
        job("a", "all", {GPU: 4}),
        deployment("b", "all", {GPU: 1}),
    ],
    "symmetric cohort": lambda: _tenants(["all", "all"], "Any"),
    "no reclaim, no inference": lambda: _tenants(["all", "all"], None),
    "tree with fair sharing": lambda: [
        *_tenants(["left", "left", "right"], "Any", fairSharing={"weight": 2}),
        kube_object(KUEUE, "Cohort", "top", spec={"resourceGroups": groups({"gpu": {GPU: 4}})}),
        *(kube_object(KUEUE, "Cohort", name, spec={"parentName": "top"}) for name in ("left", "right")),
        configuration(fairSharing={"preemptionStrategies": ["LessThanOrEqualToFinalShare"]}),
    ],
    "several flavors": lambda: [
        flavor("small", nodeLabels={"gpu": "l4"}),
        flavor("large", nodeLabels={"gpu": "h100"}, nodeTaints=[{"key": "dear", "effect": "NoSchedule"}]),
        queue("all", {"small": {GPU: 2}, "large": {GPU: 8}}),
        local("all"),
        job("a", "all", {GPU: 2}),
        job(
            "b",
            "all",
            {GPU: 8},
            nodeSelector={"gpu": "h100"},
            tolerations=[{"key": "dear", "operator": "Exists"}],
        ),
    ],
    "quota for device claims": _claims,
}


class _Plain(getattr(yaml, "CSafeDumper", yaml.SafeDumper)):
    def ignore_aliases(self, data):
        return True


def as_yaml(objects):
    return yaml.dump_all(objects, Dumper=_Plain, sort_keys=False)


def written(folder, objects, name="setup.yaml"):
    (folder / name).write_text(as_yaml(objects))
    return folder / name
