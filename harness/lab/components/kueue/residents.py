"""Somebody else's queues, which the lab holds before any run."""

from harness.lab.cluster.api import Object, kube_object
from harness.lab.cluster.cluster import RESIDENT

KUEUE = "kueue.x-k8s.io/v1beta2"


def resident_queue(name: str, accelerators: int, *, owner: bool, api: str = KUEUE) -> Object:
    quotas = {"cpu": "400m", "memory": "1Gi", "nvidia.com/gpu": str(accelerators)}
    rows = [
        {"name": key, "nominalQuota": quota} | ({"borrowingLimit": "0"} if owner else {})
        for key, quota in quotas.items()
    ]
    spec = {
        "namespaceSelector": {},
        "cohortName" if api == KUEUE else "cohort": RESIDENT,
        "preemption": {"reclaimWithinCohort": "Any" if owner else "Never"},
        "resourceGroups": [
            {"coveredResources": list(quotas), "flavors": [{"name": RESIDENT, "resources": rows}]}
        ],
    }
    return kube_object(api, "ClusterQueue", name, spec=spec)


def queues(version: str) -> list[Object]:
    api = f"kueue.x-k8s.io/{version}"
    # The resident service peaks at two pods, and a rollout adds a third.
    owners = {"inference": True, "training": False}
    return [
        kube_object(api, "ResourceFlavor", RESIDENT),
        kube_object(api, "WorkloadPriorityClass", RESIDENT, value=1000),
        *(resident_queue(name, 3 if owner else 2, owner=owner, api=api) for name, owner in owners.items()),
        *(kube_object(api, "LocalQueue", name, RESIDENT, spec={"clusterQueue": name}) for name in owners),
    ]
