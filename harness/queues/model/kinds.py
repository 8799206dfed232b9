"""Kueue's kinds, and the schema of each in the versions that are read."""

from typing import Any

from harness.kube.inventory.objects import GroupKind, KubeObject
from harness.kube.inventory.schema import AMOUNT, ANYTHING, INTEGER, LABELS, SELECTOR, TEXT, TOLERATIONS
from harness.kube.operators.kueue.names import GROUP

VERSIONS = ("v1beta1", "v1beta2")

CLUSTER_QUEUE = GroupKind(GROUP, "ClusterQueue", False)
COHORT = GroupKind(GROUP, "Cohort", False)
FLAVOR = GroupKind(GROUP, "ResourceFlavor", False)
WORKLOAD_PRIORITY = GroupKind(GROUP, "WorkloadPriorityClass", False)
TOPOLOGY = GroupKind(GROUP, "Topology", False)
LOCAL_QUEUE = GroupKind(GROUP, "LocalQueue")
WORKLOAD = GroupKind(GROUP, "Workload")
CONFIGURATION = GroupKind(f"config.{GROUP}", "Configuration", False)

_ROW = {"name!": TEXT, "nominalQuota!": AMOUNT, "borrowingLimit": AMOUNT, "lendingLimit": AMOUNT}
_GROUPS = [{"coveredResources!": [TEXT], "flavors!": [{"name!": TEXT, "resources!": [_ROW]}]}]
_WEIGHT = {"weight": AMOUNT}
_SPECS: dict[GroupKind, dict[str, Any]] = {
    CLUSTER_QUEUE: {
        "resourceGroups": _GROUPS,
        "cohortName": TEXT,
        "queueingStrategy": TEXT,
        "namespaceSelector": SELECTOR,
        "flavorFungibility": {"whenCanBorrow": TEXT, "whenCanPreempt": TEXT, "preference": TEXT},
        "preemption": {
            "reclaimWithinCohort": TEXT,
            "withinClusterQueue": TEXT,
            "borrowWithinCohort": {"policy": TEXT, "maxPriorityThreshold": INTEGER},
        },
        "admissionChecksStrategy": {"admissionChecks": [{"name!": TEXT, "onFlavors": [TEXT]}]},
        "stopPolicy": TEXT,
        "fairSharing": _WEIGHT,
        "admissionScope": {"admissionMode": TEXT},
    },
    COHORT: {"parentName": TEXT, "resourceGroups": _GROUPS, "fairSharing": _WEIGHT},
    FLAVOR: {
        "nodeLabels": LABELS,
        "nodeTaints": [{"key!": TEXT, "value": TEXT, "effect!": TEXT, "timeAdded": ANYTHING}],
        "tolerations": [TOLERATIONS[0] | {"tolerationSeconds": INTEGER}],
        "topologyName": TEXT,
    },
    LOCAL_QUEUE: {"clusterQueue!": TEXT, "stopPolicy": TEXT, "fairSharing": _WEIGHT},
}
QUEUE_KINDS = (FLAVOR, WORKLOAD_PRIORITY, COHORT, CLUSTER_QUEUE, LOCAL_QUEUE)


def parent_key(obj: KubeObject, version: str = "") -> str:
    """The field of a ClusterQueue or a Cohort that names the cohort above it, in its own version or another."""
    if obj.kind == COHORT:
        return "parent" if (version or obj.version) == "v1alpha1" else "parentName"
    return "cohort" if (version or obj.version) == "v1beta1" else "cohortName"


def schema_of(obj: KubeObject) -> dict[str, Any]:
    whole = dict.fromkeys(("apiVersion", "kind", "status"), ANYTHING) | {"metadata!": ANYTHING}
    if obj.kind == WORKLOAD_PRIORITY:
        return whole | {"value!": INTEGER, "description": ANYTHING}
    spec = dict(_SPECS[obj.kind])
    if obj.kind in (CLUSTER_QUEUE, COHORT):
        spec[parent_key(obj)] = spec.pop("parentName" if obj.kind == COHORT else "cohortName")
    if obj.kind == CLUSTER_QUEUE and obj.version == "v1beta1":
        spec["admissionChecks"] = [TEXT]
    return whole | {"spec!" if obj.kind == LOCAL_QUEUE else "spec": spec}
