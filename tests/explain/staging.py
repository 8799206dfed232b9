"""Jobs that wait for many causes, side by side on one lab. Each has queues of its own, counted in CPU."""

from contextlib import contextmanager
from dataclasses import dataclass

from harness.core.ownership.names import random_tag
from harness.core.support.nested import dig, merged
from harness.kube.api.client import KubeError
from harness.kube.objects import condition
from harness.lab.cluster.admission import in_force, validating
from harness.lab.cluster.api import kube_object, path_to, timestamp, true_condition
from harness.lab.faults.tools import admin, lab_api, python_image, until

# In every pod's environment and arguments, and in what a policy and a kubelet say of two of them.
PLANTED = ("planted-environment-value", "planted-argument-value", "planted-annotation-value")
QUEUE, PRIORITY = "kueue.x-k8s.io/queue-name", "kueue.x-k8s.io/priority-class"
GPU, HOST = "nvidia.com/gpu", "kubernetes.io/hostname"


@dataclass(frozen=True)
class Expected:
    outlook: str
    cause: str
    says: str
    holder: str | None = None


def never(cause, says):
    return Expected("never", cause, says)


def waits(cause, says, holder=None):
    return Expected("waiting", cause, says, holder)


EXPECTED = {
    "job/running": Expected("running", "running", "is running, with 1 pod"),
    "job/done": Expected("ended", "ended", "has finished"),
    "deployment/scaled-down": Expected("idle", "idle", "asks for no pod"),
    "job/over-quota": never("exceeds-quota", "can never have more than 0.01"),
    "job/over-quota-too": never("exceeds-quota", "can never have more than 0.01"),
    "trainjob/over-limit": never("exceeds-quota", "its borrowingLimit is 0"),
    "job/alone": never("exceeds-quota", "no other queue is in its cohort"),
    "job/uncovered": never("uncovered-resource", "it asks for memory"),
    "job/queue-full": waits("quota-in-use", "is using 0.01 of the 0.01", "running"),
    "deployment/gated-by-kueue": waits("quota-in-use", "is using 0.01 of the 0.01", "running"),
    "jobset/cohort-full": waits("cohort-full", "would have to borrow", "borrower"),
    "job/lent": waits("quota-lent", "its reclaimWithinCohort is Never", "borrower"),
    "job/head": never("exceeds-quota", "is in no cohort"),
    "job/behind": never("queue-order", "/head, because"),
    "job/queue-stopped": never("queue-stopped", "ClusterQueue"),
    "job/local-stopped": never("queue-stopped", "LocalQueue local-stopped is stopped"),
    "job/no-local-queue": never("missing-queue", "the LocalQueue fulll does not exist"),
    "job/no-cluster-queue": never("missing-queue", "points to the ClusterQueue nowhere"),
    "job/no-flavor": never("missing-object", "names the ResourceFlavor nowhere,"),
    "job/no-priority": never("missing-object", "WorkloadPriorityClass nowhere does not exist"),
    "job/unselected": never("namespace", "namespaceSelector"),
    "job/no-check": never("admission-check", "AdmissionCheck nowhere, which does not exist"),
    "job/checked": waits("admission-check", "for the admission check"),
    "job/deactivated": never("deactivated", "its Workload is deactivated"),
    "job/no-domain": never("topology", f"50 pods within one {HOST}"),
    "job/no-topology": never("topology", "it asks for a topology"),
    "job/flavor-taint": never("taint", "do not tolerate the taint of the flavor"),
    "job/flavor-labels": never("selector", "select other nodes than the flavor"),
    "pod/gate": never("gate", "the scheduling gate example.com/approval"),
    "job/selector": never("selector", "no node has the label pool=nowhere"),
    "job/taint": never("taint", "reserved=yes:NoSchedule"),
    "pod/too-large": never("too-large", f"asks for 999 {GPU}"),
    "pod/nodes-full": waits("nodes-full", "waits for a node", "occupant"),
    "job/no-claim": never("volume", "PersistentVolumeClaim nowhere does not exist"),
    "pod/no-class": never("volume", "StorageClass nowhere, which does not exist"),
    "deployment/image": never("image", "its image localhost/nowhere:1 cannot be pulled"),
    "pod/no-secret": never("missing-object", "the Secret nowhere does not exist"),
    "pod/crash": never("crash", "keeps crashing"),
    "jobset/no-account": never("service-account", "ServiceAccount nowhere does not exist"),
    "job/resource-quota": never("resource-quota", "the ResourceQuota widgets allows"),
    "job/policy": never("policy", "ValidatingAdmissionPolicy"),
    "job/suspended": never("suspended", "no queue will resume it"),
    "pod/no-scheduler": never("dead-controller", "the scheduler nowhere has not looked"),
    "job/no-controller": never("dead-controller", "example.com/nowhere has not acted"),
    "gadget/unheard-of": never("selector", "no node has the label pool=nowhere"),
    "gadget/obscure": Expected("unknown", "unknown", "a reason that mlconform does not know"),
}
OBSCURE = "the flux capacitor is flat"


class Stage:
    def __init__(self, lab):
        self.lab, self.api, self.image = lab, admin(lab), python_image(lab)
        self.namespace = f"explain-{random_tag(5)}"
        self.kueue = self.api.get("/apis/kueue.x-k8s.io")["preferredVersion"]["groupVersion"]
        self.gadgets = f"{self.namespace}.example.com"
        self.made = []

    def named(self, part):
        return f"{self.namespace}-{part}"

    def create(self, obj):
        self.made.append(obj)
        return self.api.send("POST", path_to(obj).rpartition("/")[0], obj)

    def of_kueue(self, kind, part, **spec):
        return self.create(kube_object(self.kueue, kind, self.named(part), spec=spec))

    def queue(self, name, cpu="10m", flavor="plain", cohort=None, row=None, local=None, memory=None, **spec):
        flavor = flavor if flavor == "nowhere" else self.named(flavor)
        rows = [{"name": "cpu", "nominalQuota": cpu} | (row or {})]
        rows += [{"name": "memory", "nominalQuota": memory}] * bool(memory)
        groups = [
            {
                "coveredResources": [one["name"] for one in rows],
                "flavors": [{"name": flavor, "resources": rows}],
            }
        ]
        key = "cohort" if self.kueue.endswith("v1beta1") else "cohortName"
        spec = {"namespaceSelector": {}, "resourceGroups": groups} | spec
        self.of_kueue("ClusterQueue", name, **spec, **({key: self.named(cohort)} if cohort else {}))
        self.local_queue(name, **{"clusterQueue": self.named(name)} | (local or {}))

    def local_queue(self, name, **spec):
        self.create(kube_object(self.kueue, "LocalQueue", name, self.namespace, spec=spec))

    def pod_spec(self, cpu="10m", container=None, **spec):
        main = {
            "name": "main",
            "image": self.image,
            "command": ["sh", "-c", "trap exit TERM; sleep 3600 & wait"],
            "args": ["--token", PLANTED[1]],
            "env": [{"name": "TOKEN", "value": PLANTED[0]}],
            "resources": {"requests": {"cpu": cpu}},
        }
        return {"restartPolicy": "Never", "containers": [merged(main, container or {})]} | spec

    def work(self, api_version, kind, name, spec, queue=None, labels=None, **metadata):
        obj = kube_object(api_version, kind, name, self.namespace, spec=spec)
        labels = (labels or {}) | ({QUEUE: queue} if queue else {})
        obj["metadata"] |= {"labels": labels, "annotations": {"example.com/key": PLANTED[2]}} | metadata
        return self.create(obj)

    def job(self, name, queue=None, labels=None, spec=None, **pod):
        spec = merged({"template": {"spec": self.pod_spec(**pod)}}, spec or {})
        return self.work("batch/v1", "Job", name, spec, queue, labels)

    def pod(self, name, owners=(), **pod):
        return self.work("v1", "Pod", name, self.pod_spec(**pod), ownerReferences=list(owners))

    def deployment(self, name, queue=None, replicas=1, **pod):
        template = {
            "metadata": {"labels": {"app": name}},
            "spec": self.pod_spec(restartPolicy="Always", **pod),
        }
        spec = {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template}
        self.work("apps/v1", "Deployment", name, spec, queue)

    def job_set_spec(self, **pod):
        return {
            "replicatedJobs": [
                {"name": "node", "template": {"spec": {"template": {"spec": self.pod_spec(**pod)}}}}
            ]
        }

    def job_set(self, name, queue=None, **pod):
        self.work("jobset.x-k8s.io/v1alpha2", "JobSet", name, self.job_set_spec(**pod), queue)

    def train_job(self, name, queue, job_set):
        ancestor = {"labels": {"trainer.kubeflow.org/trainjob-ancestor-step": "trainer"}}
        job_set["replicatedJobs"][0]["template"]["metadata"] = ancestor
        trainer, reference = "trainer.kubeflow.org/v1alpha1", {"name": name, "kind": "TrainingRuntime"}
        self.work(
            trainer, "TrainingRuntime", name, {"mlPolicy": {"numNodes": 1}, "template": {"spec": job_set}}
        )

        def submitted():  # the webhooks see the runtime a moment later
            try:
                return self.work(trainer, "TrainJob", name, {"runtimeRef": reference}, queue)
            except KubeError as error:
                if "not found" not in error.words:
                    raise

        until("the TrainJob to be accepted", submitted)

    def workload_of(self, job):
        path = f"/apis/{self.kueue}/namespaces/{self.namespace}/workloads"
        selector = f"kueue.x-k8s.io/job-uid={job['metadata']['uid']}"
        until("its Workload", lambda: list(self.api.items(path, labelSelector=selector)))
        return next(self.api.items(path, labelSelector=selector))

    def wait_for(self, job, words):
        until(words, lambda: words in str(self.workload_of(job).get("status")))

    def set_status(self, obj, **status):
        self.api.send("PATCH", f"{path_to(obj)}/status", {"status": status})

    def remove_all(self):
        """In waves, so that Kueue never has something deleted that is still in use."""
        work = [obj for obj in self.made if obj["kind"] == "Namespace" or "namespace" in obj["metadata"]]
        for wave in (work, [obj for obj in self.made if obj["kind"] == "ClusterQueue"], self.made):
            lab_api(self.lab).delete_all(wave, 120)


@contextmanager
def empty_stage(lab):
    stage = Stage(lab)
    try:
        stage.create(kube_object("v1", "Namespace", stage.namespace))
        stage.of_kueue("ResourceFlavor", "plain")
        until(
            "the default account",
            lambda: stage.api.get(f"/api/v1/namespaces/{stage.namespace}/serviceaccounts/default"),
        )
        yield stage
    finally:
        stage.remove_all()


@contextmanager
def every_cause(lab):
    with empty_stage(lab) as stage:
        rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"]}
        match = {"resourceRules": [rule], "objectSelector": {"matchLabels": {"job-name": "policy"}}}
        policy = validating(stage.named("policy"), match, "false", "no")
        policy[0]["spec"]["validations"][0]["messageExpression"] = (
            "'not ' + object.spec.containers[0].env[0].value"
        )
        with in_force(lab_api(lab), policy):
            # Those that count only after a controller's silence come first.
            for part in (_of_controllers, _of_pods, _of_quota, _of_queues, _of_flavors):
                part(stage)
            yield stage


def _of_controllers(stage):
    stage.pod("gate", schedulingGates=[{"name": "example.com/approval"}])
    stage.pod("no-scheduler", schedulerName="nowhere")
    stage.job("no-controller", spec={"managedBy": "example.com/nowhere"})
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    version = {"name": "v1", "served": True, "storage": True, "schema": schema}
    names = {"kind": "Gadget", "plural": "gadgets"}
    spec = {"group": stage.gadgets, "scope": "Namespaced", "names": names, "versions": [version]}
    stage.create(
        kube_object(
            "apiextensions.k8s.io/v1", "CustomResourceDefinition", f"gadgets.{stage.gadgets}", spec=spec
        )
    )
    until("the kind Gadget", lambda: stage.api.get(f"/apis/{stage.gadgets}/v1/gadgets"))
    own = {"secret": PLANTED[0], "args": [PLANTED[1]]}
    gadget = stage.work(f"{stage.gadgets}/v1", "Gadget", "unheard-of", own)
    owner = {key: gadget[key] for key in ("apiVersion", "kind")} | {"name": "unheard-of", "controller": True}
    stage.pod("of-gadget", [owner | {"uid": gadget["metadata"]["uid"]}], nodeSelector={"pool": "nowhere"})
    obscure = stage.work(f"{stage.gadgets}/v1", "Gadget", "obscure", own)
    flat = {"type": "Ready", "status": "False", "message": OBSCURE, "lastTransitionTime": timestamp()}
    stage.api.send("PATCH", path_to(obscure), {"status": {"conditions": [flat]}})
    stage.job("suspended", spec={"suspend": True})
    stage.deployment("scaled-down", replicas=0)
    stage.job_set("no-account", serviceAccountName="nowhere")
    stage.job("policy")
    quota = {"hard": {"requests.example.com/widget": "1"}}
    stage.create(kube_object("v1", "ResourceQuota", "widgets", stage.namespace, spec=quota))
    until("the quota to count", lambda: dig(stage.api.get(path_to(stage.made[-1])), "status", "hard"))
    stage.job("resource-quota", container={"resources": {"limits": {"example.com/widget": "2"}}})


def _of_pods(stage):
    stage.pod("crash", restartPolicy="Always", container={"command": [PLANTED[1]]})
    stage.job("done", container={"command": ["true"]})
    stage.job("selector", nodeSelector={"pool": "nowhere"})
    # A Node with no kubelet, whose taint keeps everything off it.
    node = kube_object("v1", "Node", stage.named("reserved"))
    node["metadata"]["labels"] = {"pool": stage.namespace}
    stage.create(node | {"spec": {"taints": [{"key": "reserved", "value": "yes", "effect": "NoSchedule"}]}})
    stage.job("taint", nodeSelector={"pool": stage.namespace})
    stage.pod("too-large", container={"resources": {"limits": {GPU: "999"}}})
    real = next(one for one in stage.api.items("/api/v1/nodes") if dig(one, "status", "allocatable", GPU))
    whole = {"resources": {"limits": {GPU: real["status"]["allocatable"][GPU]}}}
    stage.pod("occupant", container={"resources": {"limits": {GPU: "1"}}}, nodeName=real["metadata"]["name"])
    stage.job("no-claim", volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "nowhere"}}])
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}}
    claim["storageClassName"] = "nowhere"
    stage.create(kube_object("v1", "PersistentVolumeClaim", "classless", stage.namespace, spec=claim))
    stage.pod("no-class", volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "classless"}}])
    stage.deployment("image", container={"image": "localhost/nowhere:1", "imagePullPolicy": "Never"})
    stage.pod("no-secret", container={"envFrom": [{"secretRef": {"name": "nowhere"}}]})
    stage.pod("nodes-full", container=whole, nodeSelector={HOST: real["metadata"]["labels"][HOST]})


def _of_quota(stage):
    stage.queue("full")
    stage.queue("owner", cohort="shared", row={"borrowingLimit": "0"})
    stage.queue("borrower", "0", cohort="shared")
    stage.queue("alone", "0", cohort="sharde")
    stage.queue("strict", queueingStrategy="StrictFIFO")
    for holder in (stage.job("running", "full"), stage.job("borrower", "borrower")):
        until("its pod", lambda job=holder: condition(stage.workload_of(job), "PodsReady"))
    # Kueue counts whole seconds, so only a priority is sure to keep it ahead.
    stage.create(kube_object(stage.kueue, "WorkloadPriorityClass", stage.named("first"), value=1))
    head = stage.job("head", "strict", {PRIORITY: stage.named("first")}, cpu="20m")
    stage.wait_for(head, "maximum capacity")
    stage.job("behind", "strict")
    stage.wait_for(stage.job("over-quota", "full", cpu="20m"), "maximum capacity")
    stage.job("over-quota-too", "full", cpu="20m")
    stage.job("alone", "alone")
    stage.job("uncovered", "alone", cpu="0", container={"resources": {"requests": {"memory": "1Mi"}}})
    stage.job("queue-full", "full")
    stage.deployment("gated-by-kueue", "full")
    stage.job_set("cohort-full", "borrower")
    stage.job("lent", "owner")
    stage.train_job("over-limit", "owner", stage.job_set_spec(cpu="20m", container={"name": "node"}))


def _of_queues(stage):
    stage.queue("queue-stopped", stopPolicy="Hold")
    stage.queue("local-stopped", local={"stopPolicy": "Hold"})
    stage.local_queue("no-cluster-queue", clusterQueue="nowhere")
    stage.queue("no-flavor", flavor="nowhere")
    stage.queue("unselected", namespaceSelector={"matchLabels": {"team": "another"}})
    stage.queue("no-check", admissionChecksStrategy={"admissionChecks": [{"name": "nowhere"}]})
    check = stage.of_kueue("AdmissionCheck", "approval", controllerName="example.com/approval")
    stage.set_status(check, conditions=[true_condition("Active", "Active")])
    stage.queue("checked", admissionChecksStrategy={"admissionChecks": [{"name": stage.named("approval")}]})
    for name in ("queue-stopped", "local-stopped", "no-cluster-queue", "no-flavor", "unselected"):
        stage.job(name, name)
    stage.job("no-check", "no-check")
    stage.job("checked", "checked")
    stage.job("no-local-queue", "fulll")
    stage.job("no-priority", "full", {PRIORITY: "nowhere"})
    workload = stage.workload_of(stage.job("deactivated", "full"))
    workload |= {"apiVersion": stage.kueue, "kind": "Workload"}
    stage.api.send("PATCH", path_to(workload), {"spec": {"active": False}})


def _of_flavors(stage):
    stage.of_kueue("Topology", "hosts", levels=[{"nodeLabel": HOST}])
    linux = {"kubernetes.io/os": "linux"}
    stage.of_kueue("ResourceFlavor", "placed", nodeLabels=linux, topologyName=stage.named("hosts"))
    stage.of_kueue("ResourceFlavor", "tainted", nodeTaints=[{"key": "spot", "effect": "NoSchedule"}])
    stage.of_kueue("ResourceFlavor", "labelled", nodeLabels={"pool": "a"})
    for name in ("placed", "tainted", "labelled"):
        stage.queue(name, "1000", flavor=name)
    one_host = {"template": {"metadata": {"annotations": {"kueue.x-k8s.io/podset-required-topology": HOST}}}}
    gang = {"parallelism": 50, "completions": 50, "completionMode": "Indexed"}
    stage.job("no-domain", "placed", spec=one_host | gang, cpu="10")
    stage.job("no-topology", "labelled", spec=one_host)
    stage.job("flavor-taint", "tainted")
    stage.job("flavor-labels", "labelled", nodeSelector={"pool": "b"})
