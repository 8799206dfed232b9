"""Somebody else's jobs on a site, one running and one queued."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from harness.core.support.nested import dig
from harness.lab.cluster.api import LabApi, Object, kube_object, path_of, path_to, until
from harness.lab.cluster.cluster import RESIDENT, LabCluster
from harness.lab.cluster.images import PAUSE
from harness.lab.components.kueue.residents import KUEUE

_NAME = "neighbours"
ROOMY = "neighbours-roomy"
_LABEL = "example.com/bystander"


@dataclass(frozen=True)
class Neighbours:
    """The running job holds all of its queue's memory, and any job of a higher priority there evicts it."""

    namespace: str = _NAME
    queue: str = _NAME
    quota: dict[str, str] = field(
        default_factory=lambda: {"cpu": "1", "memory": "1Gi", "nvidia.com/gpu": "2"}
    )

    def queues(self) -> list[Object]:
        preempting = {"preemption": {"withinClusterQueue": "LowerPriority"}}
        return [
            *([kube_object("v1", "Namespace", _NAME)] if self.namespace == _NAME else []),
            kube_object(KUEUE, "WorkloadPriorityClass", _NAME, value=-100),
            kube_object(KUEUE, "ClusterQueue", _NAME, spec=self._spec(self.quota) | preempting),
            kube_object(KUEUE, "LocalQueue", self.queue, self.namespace, spec={"clusterQueue": _NAME}),
            # For the Workloads by which `bystanders.watching` sees that admission goes on. They ask for nothing.
            kube_object(KUEUE, "ClusterQueue", ROOMY, spec=self._spec({"cpu": "10m"})),
            kube_object(KUEUE, "LocalQueue", ROOMY, self.namespace, spec={"clusterQueue": ROOMY}),
        ]

    @contextmanager
    def at_work(self, cluster: LabCluster) -> Iterator[None]:
        api, running, queued = cluster.api, self._job("running"), self._job("queued")

        def state(job: str, key: str) -> object:
            return record(api, self.namespace)[f"bystander-{job}"][key]

        try:
            cluster.apply([running])
            cluster.ctx.wait_until(
                "the bystander to run", lambda: state("running", "ready"), 180, log="kueue"
            )
            cluster.apply([queued])
            cluster.ctx.wait_until("the bystander to queue", lambda: state("queued", "waiting"), log="kueue")
            yield
        finally:
            # Their Workloads go before their LocalQueue, or the ClusterQueue may keep its finalizer.
            for job in (queued, running):
                api.delete(path_to(job))
            workloads = path_of(KUEUE, "Workload", self.namespace)
            until("the bystanders to go", lambda: "job-bystander-" not in str(api.get(workloads)["items"]))

    def _spec(self, quota: dict[str, str]) -> Object:
        rows = [{"name": name, "nominalQuota": amount} for name, amount in quota.items()]
        return {
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": self.namespace}},
            "resourceGroups": [
                {"coveredResources": list(quota), "flavors": [{"name": RESIDENT, "resources": rows}]}
            ],
        }

    def _job(self, role: str) -> Object:
        amounts = {"cpu": "10m", "memory": "1Gi", "nvidia.com/gpu": "1"}
        container = {
            "name": "main",
            "image": PAUSE,
            "command": ["sh", "-c", "trap exit TERM; sleep 2147483647 & wait"],
            "resources": {"requests": amounts, "limits": {"nvidia.com/gpu": "1"}},
        }
        pod = {"containers": [container], "restartPolicy": "Never", "tolerations": [{"operator": "Exists"}]}
        template = {"metadata": {"labels": {_LABEL: role}}, "spec": pod}
        job = kube_object("batch/v1", "Job", f"bystander-{role}", self.namespace, spec={"template": template})
        job["metadata"]["labels"] = {
            _LABEL: role,
            "kueue.x-k8s.io/queue-name": self.queue,
            "kueue.x-k8s.io/priority-class": _NAME,
        }
        return job


def record(api: LabApi, namespace: str) -> dict[str, Object]:
    """For each bystander, all that would show a disturbance. Two records are equal if there was none."""
    workloads = api.get(path_of(KUEUE, "Workload", namespace))["items"]
    found = {}
    for job in api.get(f"{path_of('batch/v1', 'Job', namespace)}?labelSelector={_LABEL}")["items"]:
        name, uid = job["metadata"]["name"], job["metadata"]["uid"]
        pods = api.get(f"{path_of('v1', 'Pod', namespace)}?labelSelector=controller-uid={uid}")["items"]
        own: Object = next(
            (each for each in workloads if dig(each, "metadata", "ownerReferences", 0, "uid") == uid), {}
        )
        conditions = conditions_of(own)
        found[name] = {
            "job": (uid, job["metadata"]["generation"]),
            "workload": dig(own, "metadata", "uid"),
            "ready": dig(conditions, "PodsReady", "status") == "True",
            "waiting": dig(conditions, "QuotaReserved", "status") == "False",
            "evictions": dig(own, "status", "schedulingStats", "evictions", default=[]),
            "pods": {
                pod["metadata"]["uid"]: (pod["status"]["phase"], pod["metadata"].get("deletionTimestamp"))
                for pod in pods
            },
        }
    return found


def conditions_of(workload: Object) -> dict[str, Object]:
    return {each["type"]: each for each in dig(workload, "status", "conditions", default=[])}
