"""Kueue's kinds, and the form of each in the versions that are read."""

from typing import Any

from harness.kube.inventory.fields import AMOUNT, ANYTHING, INTEGER, LABELS, SELECTOR, TEXT, TOLERATIONS
from harness.kube.inventory.items import Item, ObjectKind
from harness.kube.operators.kueue.names import GROUP

VERSIONS = ("v1beta1", "v1beta2")

CLUSTER_QUEUE = ObjectKind(GROUP, "ClusterQueue", False)
COHORT = ObjectKind(GROUP, "Cohort", False)
FLAVOR = ObjectKind(GROUP, "ResourceFlavor", False)
WORKLOAD_PRIORITY = ObjectKind(GROUP, "WorkloadPriorityClass", False)
TOPOLOGY = ObjectKind(GROUP, "Topology", False)
LOCAL_QUEUE = ObjectKind(GROUP, "LocalQueue")
WORKLOAD = ObjectKind(GROUP, "Workload")
CONFIGURATION = ObjectKind(f"config.{GROUP}", "Configuration", False)

_ROW = {"name!": TEXT, "nominalQuota!": AMOUNT, "borrowingLimit": AMOUNT, "lendingLimit": AMOUNT}
_GROUPS = [{"coveredResources!": [TEXT], "flavors!": [{"name!": TEXT, "resources!": [_ROW]}]}]
_WEIGHT = {"weight": AMOUNT}
_SPECS: dict[ObjectKind, dict[str, Any]] = {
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


def parent_field(item: Item) -> str:
    """The field of a ClusterQueue or a Cohort that names the cohort above it."""
    return parent_field_in(item.kind, item.version)


def parent_field_in(kind: ObjectKind, version: str) -> str:
    if kind == COHORT:
        return "parent" if version == "v1alpha1" else "parentName"
    return "cohort" if version == "v1beta1" else "cohortName"


def form_of(item: Item) -> dict[str, Any]:
    whole = dict.fromkeys(("apiVersion", "kind", "status"), ANYTHING) | {"metadata!": ANYTHING}
    if item.kind == WORKLOAD_PRIORITY:
        return whole | {"value!": INTEGER, "description": ANYTHING}
    spec = dict(_SPECS[item.kind])
    if item.kind in (CLUSTER_QUEUE, COHORT):
        spec[parent_field(item)] = spec.pop("parentName" if item.kind == COHORT else "cohortName")
    if item.kind == CLUSTER_QUEUE and item.version == "v1beta1":
        spec["admissionChecks"] = [TEXT]
    return whole | {"spec!" if item.kind == LOCAL_QUEUE else "spec": spec}
