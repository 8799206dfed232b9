"""The Configuration that the lab's Kueue runs with."""

from harness.core.support.nested import merged
from harness.lab.cluster.api import Object

NAMESPACE = "kueue-system"
# As in what Kueue ships, an integration is listed whether or not its operator is installed.
_FRAMEWORKS = (
    "batch/job",
    "jobset.x-k8s.io/jobset",
    "trainer.kubeflow.org/trainjob",
    "ray.io/rayjob",
    "ray.io/raycluster",
    "kubeflow.org/pytorchjob",
    "kubeflow.org/mpijob",
    "pod",
    "deployment",
    "statefulset",
    "leaderworkerset.x-k8s.io/leaderworkerset",
)
_CONCURRENT = (
    "Job.batch",
    "Pod",
    "JobSet.jobset.x-k8s.io",
    "TrainJob.trainer.kubeflow.org",
    "Workload.kueue.x-k8s.io",
)
_USUAL: Object = {
    "controller": {"groupKindConcurrency": dict.fromkeys(_CONCURRENT, 5)},
    "manageJobsWithoutQueueName": False,
    "integrations": {"frameworks": list(_FRAMEWORKS)},
    "waitForPodsReady": {
        "timeout": "45s",
        "blockAdmission": False,
        "requeuingStrategy": {"backoffBaseSeconds": 5, "backoffMaxSeconds": 20},
    },
}
# What a host process needs, under any patch. Kueue exits if gates come both from its file and from a flag.
_FIXED: Object = {
    "namespace": NAMESPACE,
    "internalCertManagement": {"enable": False},
    "featureGates": {"VisibilityOnDemand": False},
}


def without_integrations(*frameworks: str) -> Object:
    """A patch that turns these off. `deployment`, `statefulset` and LeaderWorkerSet's each turn `pod` on."""
    assert set(frameworks) <= set(_FRAMEWORKS), frameworks
    return {"integrations": {"frameworks": [each for each in _FRAMEWORKS if each not in frameworks]}}


def configuration(patch: Object | None, version: str) -> Object:
    """`patch` goes over the usual one, and is in the terms of v1beta2 whatever the `version`."""
    whole = merged({"apiVersion": f"config.kueue.x-k8s.io/{version}", **_USUAL}, patch or {})
    if whole["apiVersion"].endswith("v1beta1"):
        whole |= {
            key: {"enable": True} | whole[key] for key in ("waitForPodsReady", "fairSharing") if key in whole
        }
    return dict(merged(whole, _FIXED))
