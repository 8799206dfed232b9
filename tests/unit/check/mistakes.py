"""Ordinary mistakes in the setup of 256 accelerators, and what is needed to follow each one's fix."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass, field

from harness.core.support.nested import dig
from harness.kube.inventory.restarts import failure_policy
from tests.check.production import A100, H100, HOST, MODEL, RACK, REQUIRED, batch_spec, gpu_node, template
from tests.check.setups import GPU, KUEUE, PRIORITY, QUEUE, flavor, groups, kube_object, queue

GONE = object()
ROW = "spec/resourceGroups/0/flavors/0/resources/2"
POD, LIMITS = "spec/template/spec", "containers/0/resources/limits"
TOLERATION = [{"key": "reserved", "operator": "Exists"}]


def put(setup, path, value, *last):
    """`path` has the object's name and then its keys, between slashes. A key with a slash in it goes in `last`."""
    *above, key = *(int(part) if part.isdigit() else part for part in path.split("/")), *last
    for part in above:
        setup = setup[part] if isinstance(setup, list) else setup.setdefault(part, {})
    if value is GONE:
        del setup[key]
    else:
        setup[key] = deepcopy(value)


def edit(*changes):
    """Each change is the arguments of `put`."""

    def apply(setup):
        for change in changes:
            put(setup, *change)

    return apply


@dataclass(frozen=True)
class Mistake:
    """`mend` is for a fix that takes more than the words say: the words that it follows, and the edit."""

    rule: str
    make: Callable
    level: str = "failure"
    mend: tuple[str, Callable] | None = None
    options: Mapping = field(default_factory=dict)


def failure(rule, *changes, **more):
    return Mistake(rule, changes[0] if callable(changes[0]) else edit(*changes), **more)


def warning(rule, *changes, **more):
    return failure(rule, *changes, level="warning", **more)


def by(words, *changes):
    return words, edit(*changes)


def _both_limits(setup):
    put(setup, f"experiments/{ROW}/borrowingLimit", 4)
    put(setup, f"inference/{ROW}/lendingLimit", 8)
    put(setup, "job/spec", batch_spec(12, 8))


def _tainted(setup):
    setup["a100"]["spec"]["nodeTaints"] = [{"key": "reserved", "effect": "NoSchedule"}]
    _keep(setup, "ray")
    cluster = setup["ray"]["spec"]["rayClusterSpec"]
    for group in (cluster["headGroupSpec"], *cluster["workerGroupSpecs"]):
        group["template"]["spec"]["tolerations"] = deepcopy(TOLERATION)


def _keep(setup, *names):
    """Of the work, only these."""
    for name in [name for name, one in setup.items() if QUEUE in str(one) and name not in names]:
        del setup[name]
    if "train" not in names:
        del setup["runtime"]


def _only(name, *changes):
    def apply(setup):
        _keep(setup, name)
        edit(*changes)(setup)

    return apply


def _claims(setup):
    request = {"name": "nic", "exactly": {"deviceClassName": "nic.example.com"}}
    spec = {"spec": {"devices": {"requests": [request]}}}
    setup["claim"] = kube_object("resource.k8s.io/v1", "ResourceClaimTemplate", "nic", "research", spec=spec)
    put(setup, f"job/{POD}/resourceClaims", [{"name": "nic", "resourceClaimTemplateName": "nic"}])


def _in_namespace(kind, spec):
    return ("extra", kube_object("v1", kind, "bounds", "research", spec=spec))


def _split_groups(pool):
    return groups({pool: {"cpu": 8, "memory": "64Gi"}}) + groups({"a100": {GPU: 48}})


def _two_flavors(setup):
    _keep(setup, "cron")
    setup["plain"] = flavor("plain", nodeLabels={MODEL: H100})
    put(setup, "experiments/spec/resourceGroups", _split_groups("plain"))


def _second_flavor_for_inference(setup):
    own = {name: (0, {"borrowingLimit": 0}) for name in ("cpu", "memory", GPU)}
    setup["spare"] = flavor("spare")
    setup["inference"]["spec"]["resourceGroups"][0]["flavors"] += groups({"spare": own})[0]["flavors"]


def _shared_queue(setup):
    setup["job"]["metadata"] |= {"namespace": "serving"}
    put(setup, "job/metadata/labels", "inference", QUEUE)


def _small_queue(setup):
    del setup["train"]
    put(setup, "experiments/spec/cohortName", GONE)
    setup["runtime"]["spec"]["mlPolicy"]["numNodes"] = 8


def _no_pods_label(setup):
    put(setup, "job/spec/template/metadata/labels", setup["job"]["metadata"]["labels"].pop(QUEUE), QUEUE)


def _renamed(path, old, new):
    def apply(setup):
        holder = dig(setup, *(int(part) if part.isdigit() else part for part in path.split("/")))
        holder[new] = holder.pop(old)

    return apply


def _check(name, controller="example.com/budget"):
    return kube_object(KUEUE, "AdmissionCheck", name, spec={"controllerName": controller})


def _checks(*names):
    return ("experiments/spec/admissionChecksStrategy/admissionChecks", [{"name": name} for name in names])


def _provisioning(name):
    kind, check = "ProvisioningRequestConfig", _check("buy", "kueue.x-k8s.io/provisioning-request")
    check["spec"] |= (
        {"parameters": {"apiGroup": "kueue.x-k8s.io", "kind": kind, "name": name}} if name else {}
    )
    return edit(("check", check), ("config", kube_object(KUEUE, kind, "flex-start")), _checks("buy"))


def _sandboxed(**scheduling):
    sandbox = kube_object("node.k8s.io/v1", "RuntimeClass", "kata", handler="kata", scheduling=scheduling)
    return ("extra", sandbox), (f"job/{POD}/runtimeClassName", "kata")


def _scaled_object(**spec):
    spec["scaleTargetRef"] = {"name": "notebook"}
    return "extra", kube_object("keda.sh/v1alpha1", "ScaledObject", "notebook", "research", spec=spec)


MISTAKES = {
    "a field of the older version": failure("refused", _renamed("experiments/spec", "cohortName", "cohort")),
    "a policy in small letters": failure(
        "refused", ("pretraining/spec/preemption/reclaimWithinCohort", "any")
    ),
    "lending more than it owns": failure("refused", (f"inference/{ROW}/lendingLimit", 100)),
    "limit for limits": failure("refused", _renamed(f"job/{POD}/containers/0/resources", "limits", "limit")),
    "paralelism": failure("refused", _renamed("job/spec", "parallelism", "paralelism")),
    "a device with no limit": failure(
        "refused", (f"job/{POD}/{LIMITS}", GONE, GPU), (f"job/{POD}/containers/0/resources/requests", 8, GPU)
    ),
    "half a device": failure("refused", (f"cron/spec/jobTemplate/{POD}/{LIMITS}", "0.5", GPU)),
    "a Job with no restartPolicy": failure("refused", (f"job/{POD}/restartPolicy", GONE)),
    "a RayJob that keeps its cluster": failure("refused", ("ray/spec/shutdownAfterJobFinishes", GONE)),
    "a Ray group with no rayStartParams": failure(
        "refused", ("ray/spec/rayClusterSpec/headGroupSpec/rayStartParams", GONE)
    ),
    "Ray's autoscaler": failure(
        "refused",
        ("ray/spec/rayClusterSpec/enableInTreeAutoscaling", True),
        mend=by(
            "Annotate it kueue.x-k8s.io/elastic-job",
            ("ray/metadata/annotations", "true", "kueue.x-k8s.io/elastic-job"),
        ),
    ),
    "Workers for Worker": failure("refused", _renamed("torch/spec/pytorchReplicaSpecs", "Worker", "Workers")),
    "a container that is not named pytorch": failure(
        "refused", ("torch/spec/pytorchReplicaSpecs/Worker/template/spec/containers/0/name", "main")
    ),
    "two masters": failure("refused", ("torch/spec/pytorchReplicaSpecs/Master/replicas", 2)),
    "a version that has gone": failure("refused", ("cron/apiVersion", "batch/v1beta1")),
    "a minimum that is the whole": failure(
        "refused", ("job/metadata/annotations", "4", "kueue.x-k8s.io/job-min-parallelism")
    ),
    "required and preferred": failure(
        "refused",
        ("racked/spec/template/metadata/annotations", RACK, "kueue.x-k8s.io/podset-preferred-topology"),
    ),
    "enable in v1beta2": failure("bad-configuration", ("configuration/waitForPodsReady/enable", True)),
    "an integration's name": failure(
        "bad-configuration", _only("job", ("configuration/integrations/frameworks/3", "ray.io/rayjobs"))
    ),
    "a queue left on hold": failure("queue-stopped", ("experiments/spec/stopPolicy", "Hold")),
    "a LocalQueue left on hold": failure("queue-stopped", ("to pretraining/spec/stopPolicy", "HoldAndDrain")),
    "two MultiKueue checks": failure(
        "queue-inactive",
        *((name, _check(name, "kueue.x-k8s.io/multikueue")) for name in ("east", "west")),
        _checks("east", "west"),
        mend=by("Remove this check", _checks("east")),
    ),
    "a cycle": failure("cohort-cycle", ("company/spec/parentName", "research")),
    "a cohort's name": warning("cohort-near-miss", ("pretraining/spec/cohortName", "reserch")),
    "a parent's name": warning("cohort-near-miss", ("research/spec/parentName", "compny")),
    "a flavor's name": failure(
        "missing-flavor", ("experiments/spec/resourceGroups/0/flavors/0/name", "a-100")
    ),
    "a flavor's name in a Cohort": warning(
        "missing-flavor", _only("job", ("company/spec/resourceGroups/0/flavors/0/name", "a-100"))
    ),
    "a provisioning check with no parameters": failure("missing-reference", _provisioning(None)),
    "a provisioning config's name": failure("missing-reference", _provisioning("flex-strat")),
    "a topology's name": failure("missing-topology", ("h100/spec/topologyName", "halls")),
    "a check's name": failure("missing-admission-check", ("check", _check("budget")), _checks("bugdet")),
    "a LocalQueue's name": failure("missing-queue", ("mpi/metadata/labels", "experiment", QUEUE)),
    "a ClusterQueue's name": failure("missing-queue", ("to experiments/spec/clusterQueue", "experimnets")),
    "a class's name": failure("missing-priority-class", ("groups/metadata/labels", "servng", PRIORITY)),
    "a runtime's name": failure("missing-reference", ("train/spec/runtimeRef/name", "torch-lrage")),
    "an autoscaler's target": warning(
        "missing-reference", ("autoscaler/spec/scaleTargetRef/name", "embeder")
    ),
    "no selector": failure("namespace-not-selected", ("experiments/spec/namespaceSelector", GONE)),
    "a namespace without the label": failure(
        "namespace-not-selected",
        ("experiments/spec/namespaceSelector", {"matchLabels": {"team": "ml"}}),
        mend=by("Label namespace research with team=ml", ("namespace research/metadata/labels/team", "ml")),
    ),
    "a borrowing limit": failure(
        "over-quota",
        (f"experiments/{ROW}/borrowingLimit", 8),
        ("torch/spec/pytorchReplicaSpecs/Worker/replicas", 8),
    ),
    "a borrowing limit and a lending limit": failure("over-quota", _both_limits),
    "too many Ray workers for a limit": failure(
        "over-quota",
        (f"experiments/{ROW}/borrowingLimit", 0),
        ("ray/spec/rayClusterSpec/workerGroupSpecs/0/numOfHosts", 4),
    ),
    "a wrapped Job over a limit": failure(
        "over-quota",
        (f"experiments/{ROW}/borrowingLimit", 0),
        ("wrapper/spec/components/0/template/spec", batch_spec(7, 8)),
    ),
    "a cohort's name that starves a job": failure(
        "over-quota", ("experiments/spec/cohortName", "reserch"), ("job/spec", batch_spec(8, 8))
    ),
    "more than there is": failure(
        "over-quota",
        ("train/spec/trainer/numNodes", 17),
        mend=by("Ask for at most 128", ("train/spec/trainer/numNodes", 16)),
    ),
    "more than there is of everything": failure(
        "over-quota",
        ("job/spec", batch_spec(40, 8)),
        mend=by("Ask for at most 128", ("job/spec", batch_spec(16, 8))),
    ),
    "gpus for gpu": failure("uncovered-resource", _renamed(f"job/{POD}/{LIMITS}", GPU, f"{GPU}s")),
    "scratch space": failure(
        "uncovered-resource",
        (f"job/{POD}/{LIMITS}/ephemeral-storage", "10Gi"),
        *((f"a100-{index}/status/allocatable/ephemeral-storage", "1Ti") for index in range(16)),
        mend=by(
            "add it to excludeResourcePrefixes",
            ("configuration/resources/excludeResourcePrefixes", ["ephemeral-storage"]),
        ),
    ),
    "the other model": failure(
        "flavor-mismatch",
        (f"job/{POD}/nodeSelector", {MODEL: H100}),
        mend=by(f"Set {MODEL} to {A100}", (f"job/{POD}/nodeSelector", {MODEL: A100})),
    ),
    "Ray's submitter and a taint": failure(
        "flavor-mismatch",
        _tainted,
        mend=by(
            "a toleration of reserved to its pods, or to the flavor's",
            ("a100/spec/tolerations", [*TOLERATION, {"key": GPU, "operator": "Exists"}]),
        ),
    ),
    "a level's name": failure(
        "topology-mismatch", ("racked/spec/template/metadata/annotations", "example.com/racks", REQUIRED)
    ),
    "a topology in a queue that has none": failure(
        "topology-mismatch", ("job/spec/template/metadata/annotations", RACK, REQUIRED)
    ),
    "more than a rack": failure(
        "topology-no-room", ("racked/spec/parallelism", 5), ("racked/spec/completions", 5)
    ),
    "a level that no node has": failure(
        "topology-no-room", _only("train", ("topology/spec/levels/0/nodeLabel", "example.com/rakc"))
    ),
    "a pod larger than a node, by topology": failure(
        "topology-no-room", ("racked/spec/parallelism", 1), (f"racked/{POD}/{LIMITS}", 16, GPU)
    ),
    "a LimitRange": failure(
        "limit-range", _in_namespace("LimitRange", {"limits": [{"type": "Pod", "max": {"cpu": "32"}}]})
    ),
    "a class that is not mapped": failure(
        "unmapped-claim",
        _claims,
        mend=by(
            "Map nic.example.com",
            (
                "configuration/resources/deviceClassMappings",
                [{"name": GPU, "deviceClassNames": ["nic.example.com"]}],
            ),
        ),
    ),
    "a pod group that lacks a pod": failure("incomplete-pod-group", ("rank 1", GONE)),
    "more replicas than quota": failure(
        "replicas-over-quota",
        ("notebook/spec/replicas", 200),
        ("notebook/spec/strategy", {"type": "Recreate"}),
    ),
    "KEDA's ceiling": warning(
        "replicas-over-quota",
        _scaled_object(maxReplicaCount=200),
        ("notebook/spec/strategy", {"type": "Recreate"}),
    ),
    "no room to roll out": warning(
        "no-room-for-rollout",
        ("notebook/spec/replicas", 128),
        mend=by(
            "maxSurge: 0 and maxUnavailable: 1",
            ("notebook/spec/strategy/rollingUpdate", {"maxSurge": 0, "maxUnavailable": 1}),
        ),
    ),
    "a surge of every group": warning(
        "no-room-for-rollout",
        ("groups/spec/replicas", 1),
        ("groups/spec/rolloutStrategy/rollingUpdateConfiguration", {"maxSurge": 1, "maxUnavailable": 0}),
    ),
    "a runtime for the larger queue": warning(
        "runtime-fits-some-queues",
        _small_queue,
        mend=by(f"Label it {QUEUE}", ("runtime/metadata/labels", "pretraining", QUEUE)),
    ),
    "a queue that can have nothing": failure(
        "starved-queue", ("extra", queue("guests", {"a100": {GPU: (0, {"borrowingLimit": 0})}}, "research"))
    ),
    "a pod larger than a node": failure(
        "unschedulable", ("job/spec/parallelism", 1), (f"job/{POD}/{LIMITS}", 16, GPU)
    ),
    "more memory than a node": failure(
        "unschedulable", (f"mpi/spec/mpiReplicaSpecs/Launcher/template/spec/{LIMITS}/memory", "2Ti")
    ),
    "a selector that no node meets": failure(
        "unschedulable", (f"job/{POD}/nodeSelector", {RACK: "a100-rack-9"})
    ),
    "a RuntimeClass that no node has": failure("unschedulable", *_sandboxed(nodeSelector={"kata": "yes"})),
    "pods that leave gaps": failure(
        "unschedulable",
        ("job/spec", batch_spec(20, 5)),
        mend=by("Run at most 16 pods", ("job/spec", batch_spec(16, 5))),
    ),
    "a taint that only the nodes have": failure(
        "unschedulable",
        _only("job", ("a100/spec/tolerations", GONE)),
        mend=by(
            f"Add a toleration of {GPU}", (f"job/{POD}/tolerations", [{"key": GPU, "operator": "Exists"}])
        ),
    ),
    "two flavors for one pod": failure(
        "flavors-conflict",
        _two_flavors,
        mend=by(f"remove {MODEL} from the nodeLabels of plain", ("plain/spec/nodeLabels", GONE)),
    ),
    "a ResourceQuota": failure(
        "resource-quota", _in_namespace("ResourceQuota", {"hard": {f"requests.{GPU}": 16}})
    ),
    "a flavor's label": failure("flavor-without-nodes", ("a100/spec/nodeLabels", "A100", MODEL)),
    "a flavor's label key": failure(
        "flavor-without-nodes", _renamed("a100/spec/nodeLabels", MODEL, "nvidia.com/gpu-product")
    ),
    "more quota than nodes": failure("quota-beyond-nodes", (f"pretraining/{ROW}/nominalQuota", 160)),
    "a flavor for any node": failure(
        "flavors-share-nodes",
        ("any", flavor("any")),
        ("extra", queue("guests", {"any": {GPU: 8}})),
        ("more", gpu_node("spare", "other", "none")),
        ("extra/spec/resourceGroups/0/flavors/0/resources/0/nominalQuota", 16),
        mend=by(
            "lower their nominalQuota by 8",
            ("extra/spec/resourceGroups/0/flavors/0/resources/0/nominalQuota", 8),
        ),
    ),
    "no label": warning(
        "no-queue",
        ("torch/metadata/labels", GONE, QUEUE),
        mend=by(f"Add {QUEUE}", ("torch/metadata/labels", "experiments", QUEUE)),
    ),
    "suspended with the queue as an annotation": failure(
        "never-resumed",
        ("job/metadata/labels", GONE, QUEUE),
        ("job/metadata/annotations", "experiments", QUEUE),
        ("job/spec/suspend", True),
    ),
    "the label only on a Job's pods": warning("misplaced-label", _no_pods_label),
    "the label on a CronJob itself": warning(
        "misplaced-label",
        ("cron/spec/jobTemplate/metadata", GONE),
        ("cron/metadata/labels", "experiments", QUEUE),
    ),
    "a topology on the Job itself": warning(
        "misplaced-label",
        ("racked/spec/template/metadata", GONE),
        ("racked/metadata/annotations", HOST, "kueue.x-k8s.io/podset-preferred-topology"),
    ),
    "a slip in the label's key": warning(
        "misplaced-label", _renamed("ray/metadata/labels", QUEUE, "kueue.x-k8s.io/queue_name")
    ),
    "a class as an annotation": warning(
        "misplaced-label",
        ("jobset/metadata/labels", GONE, PRIORITY),
        ("jobset/metadata/annotations", "batch", PRIORITY),
    ),
    "a runtime like Trainer's own": warning(
        "no-gang-restart",
        ("runtime/spec/template/spec/failurePolicy", GONE),
        ("runtime/spec/template/spec/replicatedJobs/0/template/spec/backoffLimit", GONE),
        mend=by(
            "failurePolicy: {maxRestarts: 3, rules:",
            ("runtime/spec/template/spec/failurePolicy", failure_policy()),
            ("runtime/spec/template/spec/replicatedJobs/0/template/spec/backoffLimit", 0),
        ),
    ),
    "a JobSet that ends with its first failure": warning(
        "no-gang-restart",
        ("jobset/spec/failurePolicy", GONE),
        mend=by("failurePolicy", ("jobset/spec/failurePolicy", failure_policy())),
    ),
    "a PyTorchJob that restarts no rank": warning(
        "no-gang-restart",
        ("torch/spec/pytorchReplicaSpecs/Worker/restartPolicy", "Never"),
        mend=by("OnFailure", ("torch/spec/pytorchReplicaSpecs/Worker/restartPolicy", "OnFailure")),
    ),
    "a RayJob with no retry": warning(
        "no-gang-restart",
        ("ray/spec/backoffLimit", GONE),
        mend=by("backoffLimit: 3", ("ray/spec/backoffLimit", 3)),
    ),
    "ranks in a plain Job": warning(
        "no-gang-restart", (f"job/{POD}/subdomain", "tune"), mend=by("in a JobSet", ("job", GONE))
    ),
    "no requests": warning(
        "no-requests",
        (f"job/{POD}/containers/0/resources", GONE),
        (f"job/{POD}/tolerations", [{"operator": "Exists"}]),
        mend=by("Give its containers requests", (f"job/{POD}/containers", template(1)["spec"]["containers"])),
    ),
    "an integration left out": failure("unmanaged-kind", ("configuration/integrations/frameworks/5", GONE)),
    "a namespace left out": failure(
        "unmanaged-namespace",
        ("configuration/managedJobsNamespaceSelector", {"matchLabels": {"queued": "yes"}}),
        ("namespace research/metadata/labels", GONE),
        mend=by(
            "Label namespace research with queued=yes", ("namespace research/metadata/labels/queued", "yes")
        ),
    ),
    "accelerators excluded": failure(
        "uncounted-resource",
        _only("service", ("configuration/resources/excludeResourcePrefixes", ["nvidia.com"])),
        mend=by("Remove nvidia.com", ("configuration/resources", GONE)),
    ),
    "every job managed": failure(
        "manages-unlabelled-jobs", ("configuration/manageJobsWithoutQueueName", True)
    ),
    "no timeout": failure(
        "no-pods-ready-timeout",
        ("configuration/waitForPodsReady", GONE),
        ("torch", GONE),
        options={"kueue": "0.17"},
    ),
    "blockAdmission": warning("admission-blocked", ("configuration/waitForPodsReady/blockAdmission", True)),
    "a service with no queue": failure(
        "inference-no-queue",
        ("service/metadata/labels", GONE, QUEUE),
        mend=by(f"Add {QUEUE}", ("service/metadata/labels", "inference", QUEUE)),
    ),
    "a service with no class": failure(
        "inference-no-priority",
        ("service/metadata/labels", GONE, PRIORITY),
        mend=by(f"Add {PRIORITY}", ("service/metadata/labels", "serving", PRIORITY)),
    ),
    "inference borrows": failure("inference-borrows", (f"inference/{ROW}/borrowingLimit", GONE)),
    "inference does not reclaim": failure("inference-no-reclaim", ("inference/spec/preemption", GONE)),
    "inference has a second flavor": warning("inference-changes-flavor", _second_flavor_for_inference),
    "an autoscaler's ceiling": failure(
        "inference-peak",
        ("autoscaler/spec/maxReplicas", 24),
        mend=by(
            "to 72, and take 8 from another",
            (f"inference/{ROW}/nominalQuota", 72),
            (f"experiments/{ROW}/nominalQuota", 40),
        ),
    ),
    "one more group": failure(
        "inference-peak",
        (f"inference/{ROW}/nominalQuota", 52),
        (f"experiments/{ROW}/nominalQuota", 32),
        ("groups/spec/replicas", 3),
    ),
    "training in inference's queue": failure("inference-behind-training", _shared_queue),
    "v1beta1": warning("next-release", ("h100/apiVersion", "kueue.x-k8s.io/v1beta1")),
    "an acceptance that has had its day": warning(
        "stale-acceptance",
        ("experiments/metadata/annotations", "Until Monday", "accept.mlconform.dev/queue-stopped"),
    ),
    "a kind that is not read": Mistake(
        "not-judged",
        edit(("extra", kube_object("example.com/v1", "Pipeline", "etl", "research", {QUEUE: "experiments"}))),
        "not_checked",
        by(
            "annotate it accept.mlconform.dev/not-judged",
            ("extra/metadata/annotations", "It ran.", "accept.mlconform.dev/not-judged"),
        ),
    ),
}
