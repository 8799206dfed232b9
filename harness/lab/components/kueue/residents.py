"""Somebody else's queues, which the lab holds before any run."""

from harness.lab.cluster.api import Object, kube_object
from harness.lab.cluster.cluster import RESIDENT

KUEUE = "kueue.x-k8s.io/v1beta2"


def resident_queue(name: str, accelerators: int, *, owner: bool) -> Object:
    quotas = {"cpu": "400m", "memory": "1Gi", "nvidia.com/gpu": str(accelerators)}
    rows = [
        {"name": key, "nominalQuota": quota} | ({"borrowingLimit": "0"} if owner else {})
        for key, quota in quotas.items()
    ]
    spec = {
        "namespaceSelector": {},
        "cohortName": RESIDENT,
        "preemption": {"reclaimWithinCohort": "Any" if owner else "Never"},
        "resourceGroups": [
            {"coveredResources": list(quotas), "flavors": [{"name": RESIDENT, "resources": rows}]}
        ],
    }
    return kube_object(KUEUE, "ClusterQueue", name, spec=spec)


def queues() -> list[Object]:
    # The resident service peaks at two pods, and a rollout adds a third.
    owners = {"inference": True, "training": False}
    return [
        kube_object(KUEUE, "ResourceFlavor", RESIDENT),
        kube_object(KUEUE, "WorkloadPriorityClass", RESIDENT, value=1000),
        *(resident_queue(name, 3 if owner else 2, owner=owner) for name, owner in owners.items()),
        *(kube_object(KUEUE, "LocalQueue", name, RESIDENT, spec={"clusterQueue": name}) for name in owners),
    ]
