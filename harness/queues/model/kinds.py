"""Kueue's kinds, and the schema of each in the versions that are read."""

from typing import Any

from harness.kube.inventory.objects import FieldRef, GroupKind, KubeObject
from harness.kube.inventory.schema import (
    AMOUNT,
    ANYTHING,
    COUNT,
    FLAG,
    INTEGER,
    LABELS,
    SELECTOR,
    TAINTS,
    TEXT,
    TOLERATIONS,
    OneOf,
)
from harness.kube.inventory.versions import Version
from harness.kube.operators.kueue.names import GROUP
from harness.kube.state.kinds import ADMISSION_CHECK as ADMISSION_CHECK
from harness.kube.state.kinds import CLUSTER_QUEUE as CLUSTER_QUEUE
from harness.kube.state.kinds import COHORT as COHORT
from harness.kube.state.kinds import CONFIGURATION as CONFIGURATION
from harness.kube.state.kinds import FLAVOR as FLAVOR
from harness.kube.state.kinds import LOCAL_QUEUE as LOCAL_QUEUE
from harness.kube.state.kinds import TOPOLOGY as TOPOLOGY
from harness.kube.state.kinds import WORKLOAD as WORKLOAD
from harness.kube.state.kinds import WORKLOAD_PRIORITY as WORKLOAD_PRIORITY

VERSIONS = ("v1beta1", "v1beta2")

PROVISIONING_CONFIG = GroupKind(GROUP, "ProvisioningRequestConfig", False)
QUEUE_KINDS = (FLAVOR, WORKLOAD_PRIORITY, COHORT, CLUSTER_QUEUE, LOCAL_QUEUE)
SETUP_KINDS = (*QUEUE_KINDS, TOPOLOGY, ADMISSION_CHECK)


def _one_of(names: str) -> OneOf:
    return OneOf(names.split())


_ROW = {"name!": TEXT, "nominalQuota!": AMOUNT, "borrowingLimit": AMOUNT, "lendingLimit": AMOUNT}
_GROUPS = [{"coveredResources!": [TEXT], "flavors!": [{"name!": TEXT, "resources!": [_ROW]}]}]
_WEIGHT = {"weight": AMOUNT}
_STOP = _one_of("None Hold HoldAndDrain")


def _cluster_queue(version: str, kueue: Version) -> dict[str, Any]:
    is_old, renamed = version == "v1beta1", "MayStopSearch" * (kueue >= (0, 15))
    fungibility = {
        "whenCanBorrow": _one_of(f"{renamed} TryNextFlavor {'Borrow' * is_old}"),
        "whenCanPreempt": _one_of(f"{renamed} TryNextFlavor {'Preempt' * is_old}"),
    } | ({"preference": _one_of("BorrowingOverPreemption PreemptionOverBorrowing")} if renamed else {})
    modes = TEXT if is_old else _one_of("UsageBasedAdmissionFairSharing NoAdmissionFairSharing")
    newer = {"concurrentAdmissionPolicy": ANYTHING} if kueue >= (0, 18) else {}
    return {
        "resourceGroups": _GROUPS,
        "cohort" if is_old else "cohortName": TEXT,
        "queueingStrategy": _one_of("StrictFIFO BestEffortFIFO"),
        "namespaceSelector": SELECTOR,
        "flavorFungibility": fungibility,
        "preemption": {
            "reclaimWithinCohort": _one_of("Never LowerPriority Any"),
            "withinClusterQueue": _one_of("Never LowerPriority LowerOrNewerEqualPriority"),
            "borrowWithinCohort": {"policy": _one_of("Never LowerPriority"), "maxPriorityThreshold": INTEGER},
        },
        "admissionChecksStrategy": {"admissionChecks": [{"name!": TEXT, "onFlavors": [TEXT]}]},
        "stopPolicy": _STOP,
        "fairSharing": _WEIGHT,
        "admissionScope": {"admissionMode": modes},
    } | ({"admissionChecks": [TEXT]} if is_old else newer)


def _workload(version: str) -> dict[str, Any]:
    names = "podIndexLabel podSetGroupName podSetSliceRequiredTopology preferred required subGroupIndexLabel"
    topology: dict[str, Any] = dict.fromkeys(names.split(), TEXT)
    topology |= {"podSetSliceSize": COUNT, "subGroupCount": COUNT, "unconstrained": FLAG}
    if version == "v1beta1":
        own = {"priorityClassName": TEXT, "priorityClassSource": ANYTHING}
    else:
        own = dict.fromkeys(("priorityClassRef", "preemptionGates"), ANYTHING)
        topology["podsetSliceRequiredTopologyConstraints"] = ANYTHING
    pods = {
        "name": TEXT,
        "count": COUNT,
        "minCount": COUNT,
        "template": ANYTHING,
        "topologyRequest": topology,
    }
    usual = {"active": FLAG, "maximumExecutionTimeSeconds": COUNT, "priority": INTEGER, "queueName": TEXT}
    return {**usual, **own, "podSets": [pods]}


def _spec(kind: GroupKind, version: str, kueue: Version) -> dict[str, Any]:
    if kind in (CLUSTER_QUEUE, WORKLOAD):
        return _workload(version) if kind == WORKLOAD else _cluster_queue(version, kueue)
    parent = "parent" if version == "v1alpha1" else "parentName"
    check = {"controllerName!": TEXT, "parameters": dict.fromkeys(("apiGroup", "kind", "name"), TEXT)}
    specs: dict[GroupKind, dict[str, Any]] = {
        COHORT: {parent: TEXT, "resourceGroups": _GROUPS, "fairSharing": _WEIGHT},
        FLAVOR: {
            "nodeLabels": LABELS,
            "nodeTaints": TAINTS,
            "tolerations": [TOLERATIONS[0] | {"tolerationSeconds": INTEGER}],
            "topologyName": TEXT,
        },
        LOCAL_QUEUE: {"clusterQueue!": TEXT, "stopPolicy": _STOP, "fairSharing": _WEIGHT},
        TOPOLOGY: {"levels!": [{"nodeLabel!": TEXT}]},
        ADMISSION_CHECK: check | ({"retryDelayMinutes": COUNT} if version == "v1beta1" else {}),
    }
    return specs[kind]


def parent_key(obj: KubeObject, version: str = "") -> str:
    """The field of a ClusterQueue or a Cohort that names the cohort above it, in its own version or another."""
    if obj.kind == COHORT:
        return "parent" if (version or obj.version) == "v1alpha1" else "parentName"
    return "cohort" if (version or obj.version) == "v1beta1" else "cohortName"


def schema_of(obj: KubeObject, kueue: Version = (0, 17)) -> dict[str, Any]:
    """By default with the fields whose effects are known. What came after that release is only let through."""
    whole = dict.fromkeys(("apiVersion", "kind", "status"), ANYTHING) | {"metadata!": ANYTHING}
    if obj.kind == WORKLOAD_PRIORITY:
        return whole | {"value!": INTEGER, "description": ANYTHING}
    key = "spec!" if obj.kind == LOCAL_QUEUE else "spec"
    return whole | {key: _spec(obj.kind, obj.version, kueue)}


def most_pod_sets(kueue: Version) -> int:
    return 18 if kueue >= (0, 19) else 10 if kueue >= (0, 18, 6) else 8


def admission_checks(queue: KubeObject) -> list[FieldRef]:
    """Where a ClusterQueue names each."""
    named = [one.at("name") for one in queue.at("spec", "admissionChecksStrategy", "admissionChecks").each()]
    return named + (queue.at("spec", "admissionChecks").each() if queue.version == "v1beta1" else [])
