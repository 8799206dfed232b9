"""The fields that a state may hold. Whatever is not listed here is dropped as it is read.

A schema is a type, a function that gives the value to keep, a list of one schema, or a dict of schemas in which
`*` stands for every other key.
"""

import re
from typing import Any

from harness.core.support.nested import Key
from harness.kube.inventory.amounts import amount_of
from harness.kube.inventory.objects import (
    LIMIT_RANGE,
    NAMESPACE,
    NODE,
    PRIORITY_CLASS,
    RESOURCE_QUOTA,
    RUNTIME_CLASS,
    GroupKind,
)
from harness.kube.state import kinds
from harness.kube.state.times import as_time, seconds_of

_ANNOTATIONS = (
    *("ray.io/ft-enabled", "scheduling.k8s.io/group-name"),
    *("kueue.x-k8s.io/", "accept.mlconform.dev/", "storageclass.kubernetes.io/is-default-class"),
    *("serving.kserve.io/stop", "serving.kserve.io/deploymentMode", "serving.kserve.io/autoscalerClass"),
)
_AS_A_SERVER = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ")
_DURATION = re.compile(r"0|(\d+(\.\d+)?(ms|s|m|h))+")
_NAMES = {str: "text", int: "a whole number", bool: "true or false", dict: "a mapping", list: "a list"}


class WrongType(ValueError):
    def __init__(self, wanted: str) -> None:
        super().__init__(wanted)
        self.key: Key = ()


def _annotations(value: Any) -> Any:
    allowed = {key: text for key, text in kept(value, {"*": object}).items() if key.startswith(_ANNOTATIONS)}
    return kept(allowed, _LABELS) or None


def _amount(value: Any) -> Any:
    try:
        amount_of(value)
    except ValueError:
        raise WrongType("a quantity such as 2, 500m or 16Gi") from None
    return value


def _time(value: Any) -> str:
    """As a server writes it: Kueue reads no other form, and such times sort as text."""
    if (seconds := seconds_of(kept(value, str))) is None:
        raise WrongType("a time such as 2026-03-01T08:00:00Z")
    return value if _AS_A_SERVER.fullmatch(value) else as_time(seconds)


def _duration(value: Any) -> str:
    if not _DURATION.fullmatch(kept(value, str)):
        raise WrongType("a duration such as 5m")
    return str(value)


def _share(value: Any) -> Any:
    return value if type(value) is int else kept(value, str)


def _scheme(value: Any) -> str:
    """The rest of a model's address may hold a credential."""
    scheme, found, _ = kept(value, str).partition("://")
    return f"{scheme}://redacted" if found else "redacted"


def _each(schema: Any, names: str) -> dict[str, Any]:
    return dict.fromkeys(names.split(), schema)


_OPEN = {"*": object}  # for what has no place for a secret, so that a newer release's fields are kept
_LABELS, _AMOUNTS, _NAMED = {"*": str}, {"*": _amount}, {"name": str}
_REQUIREMENTS = [_each(str, "key operator") | {"values": [str]}]
_SELECTOR = {"matchLabels": _LABELS, "matchExpressions": _REQUIREMENTS}
_TAINTS = [_each(str, "key operator value effect") | {"tolerationSeconds": int}]
_CONDITIONS = [
    _each(str, "type status reason message") | {"lastTransitionTime": _time, "observedGeneration": int}
]
_TEMPLATE_METADATA = _each(str, "name namespace") | {"labels": _LABELS, "annotations": _annotations}
_METADATA = _TEMPLATE_METADATA | {"uid": str} | _each(_time, "creationTimestamp deletionTimestamp")
_METADATA |= {
    "generation": int,
    "ownerReferences": [_each(str, "apiVersion kind name uid") | {"controller": bool}],
}

_RESOURCES = _each(_AMOUNTS, "requests limits") | {"claims": [_each(str, "name request")]}
_PORTS = [_each(int, "containerPort hostPort") | {"protocol": str}]
_CONTAINERS = [_each(str, "name image restartPolicy") | {"resources": _RESOURCES, "ports": _PORTS}]
_TERMS = {"nodeSelectorTerms": [_each(_REQUIREMENTS, "matchExpressions matchFields")]}
_POD = {
    **_each(_CONTAINERS, "containers initContainers"),
    **_each(str, "restartPolicy nodeName schedulerName serviceAccountName runtimeClassName"),
    **_each(str, "priorityClassName preemptionPolicy"),
    "priority": int,
    "resources": _RESOURCES,
    "overhead": _AMOUNTS,
    "nodeSelector": _LABELS,
    "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": _TERMS} | _OPEN} | _OPEN,
    "tolerations": _TAINTS,
    "topologySpreadConstraints": [_OPEN],
    "schedulingGates": [_NAMED],
    "resourceClaims": [_each(str, "name resourceClaimName resourceClaimTemplateName")],
    "volumes": [_NAMED | {"persistentVolumeClaim": {"claimName": str}}],
}
_STATE = {
    "waiting": _each(str, "reason message"),
    "running": {"startedAt": str},
    "terminated": _each(str, "reason startedAt finishedAt")
    | {"exitCode": int},  # its message is the end of its log
}
_CONTAINER_STATUSES = [_NAMED | _each(_STATE, "state lastState") | {"ready": bool, "restartCount": int}]
_POD_STATUS = {
    **_each(str, "phase reason message nominatedNodeName startTime"),
    **_each(_CONTAINER_STATUSES, "containerStatuses initContainerStatuses"),
    "conditions": _CONDITIONS,
}

# One vocabulary serves every kind of job, since they nest the same few fields under names of their own.
_JOB: dict[str, Any] = {
    **_POD,
    **_TEMPLATE_METADATA,
    **_each(int, "replicas minReplicas maxReplicas parallelism completions size numNodes numOfHosts count"),
    **_each(bool, "suspend paused manualSelector shutdownAfterJobFinishes enableInTreeAutoscaling"),
    **_each(bool, "runLauncherAsNode runLauncherAsWorker autoSelect disabled adminAccess"),
    **_each(str, "apiVersion apiGroup kind type image managedBy manager completionMode schedule path"),
    **_each(str, "groupName submissionMode startupPolicy runtime serviceName"),
    **_each(str, "deviceClassName allocationMode extendedResourceName priorityClass prefix"),
    **_each(_share, "maxSurge maxUnavailable numProcPerNode"),
    **_each({}, "torch gcsFaultToleranceOptions storage"),
    "metadata": _TEMPLATE_METADATA,
    "selector": _SELECTOR,
    "clusterSelector": _LABELS,
    "resourcesPerNode": _RESOURCES,
    "storageUri": _scheme,
    "storageUris": [{"uri": _scheme}],
    "selectors": [{"cel": {"expression": str}}],
}
_JOB |= _each(
    _JOB,
    """spec template jobTemplate strategy rollingUpdate runPolicy scaleTargetRef devices exactly schedulingPolicy
    runtimeRef trainer trainingRuntimeSpec mlPolicy mpi
    rayClusterSpec rayClusterConfig headGroupSpec submitterPodTemplate autoscalerOptions
    leaderWorkerTemplate leaderTemplate workerTemplate rolloutStrategy rollingUpdateConfiguration
    predictor transformer explainer workerSpec deploymentStrategy model modelFormat container
    sklearn xgboost tensorflow pytorch triton onnx huggingface pmml lightgbm paddle""",
)
_JOB |= _each(
    [_JOB],
    """replicatedJobs runtimePatches podTemplateOverrides targetJobs workerGroupSpecs components podSets
    supportedModelFormats supportedUriFormats requests firstAvailable""",
)
_JOB |= {f"{name}ReplicaSpecs": {"*": _JOB} for name in ("pytorch", "mpi", "tf", "xgb", "paddle", "jax")}
_JOB_STATUS = {
    **_each(str, "phase state reason message startTime jobDeploymentStatus jobStatus"),
    **_each(int, "observedGeneration active ready succeeded failed replicas readyReplicas availableReplicas"),
    "conditions": _CONDITIONS,
}

_QUOTAS = _each(_amount, "nominalQuota borrowingLimit lendingLimit total borrowed")
_FLAVORS = [_NAMED | {"resources": [_NAMED | _QUOTAS]}]
_QUEUE = {
    "spec": {
        **_OPEN,
        **_each(str, "cohort cohortName parent parentName clusterQueue stopPolicy queueingStrategy"),
        **_each(str, "topologyName controllerName"),
        "resourceGroups": [{"coveredResources": [str], "flavors": _FLAVORS}],
        "namespaceSelector": _SELECTOR,
        "preemption": _OPEN | _each(str, "reclaimWithinCohort withinClusterQueue"),
        "nodeLabels": _LABELS,
        **_each(_TAINTS, "nodeTaints tolerations"),
        "levels": [{"nodeLabel": str}],
    },
    "status": {
        **_OPEN,
        **_each(int, "pendingWorkloads reservingWorkloads admittedWorkloads"),
        **_each(_FLAVORS, "flavorsReservation flavorsUsage"),
        "conditions": _CONDITIONS,
    },
    "value": int,
}
_POD_SET = {
    **_each(int, "count minCount"),
    "name": str,
    "template": {"metadata": _TEMPLATE_METADATA, "spec": _POD},
    "topologyRequest": _OPEN | {"required": str},
}
_ASSIGNMENT = _OPEN | _NAMED | {"flavors": _LABELS, "resourceUsage": _AMOUNTS, "count": int}
_WORKLOAD = {
    "spec": {
        **_each(str, "queueName priorityClassName priorityClassSource"),
        **_each(int, "priority maximumExecutionTimeSeconds"),
        "priorityClassRef": _each(str, "group kind name"),
        "active": bool,
        "podSets": [_POD_SET],
        "preemptionGates": [_NAMED],
    },
    "status": {
        **_each(int, "accumulatedPastExecutionTimeSeconds accumulatedPastExexcutionTimeSeconds"),  # sic
        **_each([_OPEN], "reclaimablePods unhealthyNodes preemptionGates"),
        "conditions": _CONDITIONS,
        "admission": {"clusterQueue": str, "podSetAssignments": [_ASSIGNMENT]},
        "admissionChecks": [_each(str, "name state message") | {"lastTransitionTime": _time}],
        "requeueState": {"count": int, "requeueAt": _time},
        "resourceRequests": [_NAMED | {"resources": _AMOUNTS}],
        "schedulingStats": {"evictions": [_each(str, "reason underlyingCause") | {"count": int}]},
        "clusterName": str,
    },
}
# Not `multiKueue`, whose credential plugins have arguments and an environment.
CONFIGURATION = {
    **_each(str, "apiVersion kind"),
    **_each(_OPEN, "fairSharing admissionFairSharing objectRetentionPolicies"),
    "manageJobsWithoutQueueName": bool,
    "managedJobsNamespaceSelector": _SELECTOR,
    "waitForPodsReady": _OPEN
    | _each(_duration, "timeout recoveryTimeout")
    | _each(bool, "enable blockAdmission")
    | {"requeuingStrategy": _OPEN},
    "integrations": _OPEN | _each([str], "frameworks externalFrameworks"),
    "resources": {
        **_OPEN,
        "excludeResourcePrefixes": [str],
        "transformations": [_each(str, "input strategy multiplyBy") | {"outputs": _AMOUNTS}],
    },
    "featureGates": {"*": bool},
}
_BOUNDS = _each(_AMOUNTS, "min max default defaultRequest maxLimitRequestRatio")
_BY_KIND: dict[GroupKind, dict[str, Any]] = {
    **dict.fromkeys(kinds.QUEUES, _QUEUE),
    kinds.WORKLOAD: _WORKLOAD,
    kinds.POD: {"spec": _POD, "status": _POD_STATUS},
    kinds.EVENT: {
        **_each(str, "type reason message lastTimestamp eventTime"),
        "involvedObject": _each(str, "apiVersion kind name uid"),
        "series": {"lastObservedTime": str},
    },
    kinds.CLAIM: {"spec": {"storageClassName": str, "accessModes": [str]}, "status": {"phase": str}},
    kinds.STORAGE_CLASS: _each(str, "provisioner volumeBindingMode"),
    kinds.SERVICE_ACCOUNT: {},
    kinds.POD_GROUP: {
        "spec": _each(str, "queue priorityClassName") | {"minMember": int, "minResources": _AMOUNTS},
        "status": {"phase": str, "conditions": _CONDITIONS},
    },
    kinds.VOLCANO_QUEUE: {
        "spec": {"parent": str} | _each(_AMOUNTS, "capability deserved"),
        "status": {"state": str, "allocated": _AMOUNTS},
    },
    RESOURCE_QUOTA: {
        "spec": {"hard": _AMOUNTS, "scopes": [str], "scopeSelector": _OPEN},
        "status": _each(_AMOUNTS, "hard used"),
    },
    NAMESPACE: {},
    NODE: {
        "spec": {"taints": _TAINTS, "unschedulable": bool},
        "status": _each(_AMOUNTS, "allocatable capacity")
        | {"conditions": [_each(str, "type status reason")]},
    },
    LIMIT_RANGE: {"spec": {"limits": [{"type": str} | _BOUNDS]}},
    PRIORITY_CLASS: {"value": int, "globalDefault": bool, "preemptionPolicy": str},
    RUNTIME_CLASS: {
        "handler": str,
        "overhead": {"podFixed": _AMOUNTS},
        "scheduling": {"nodeSelector": _LABELS, "tolerations": _TAINTS},
    },
}


def kept(value: Any, schema: Any, lenient: bool = False) -> Any:
    """The part of a value that its schema allows. A wrong type raises, or with `lenient` is dropped."""
    if schema is object:
        return value
    shape: Any = type(schema)
    wanted = schema if shape is type else shape
    if wanted not in _NAMES:
        return schema(value)
    if type(value) != wanted:  # noqa: E721 - true is no whole number
        raise WrongType(_NAMES[wanted])
    if shape is type:
        return value
    parts: dict[Any, Any] = {}
    for key, item in value.items() if wanted is dict else enumerate(value):
        inner = schema.get(key, schema.get("*")) if wanted is dict else schema[0]
        try:
            if inner is not None and item is not None and (part := kept(item, inner, lenient)) is not None:
                parts[key] = part
        except WrongType as wrong:
            if not lenient:
                wrong.key = (key, *wrong.key)
                raise
    return parts if wanted is dict else list(parts.values())


def allowed_fields(kind: GroupKind, body: dict[str, Any]) -> dict[str, Any]:
    """A copy of an object with only what a state may hold. Raises `WrongType`."""
    head: dict[str, Any] = kept(body, _each(str, "apiVersion kind") | {"metadata": _METADATA})
    if kind in _BY_KIND:
        return {**head, **kept(body, _BY_KIND[kind])}
    # A kind that we have never heard of may use one of these names for something else.
    return {**head, **kept(body, {"spec": _JOB, "status": _JOB_STATUS}, lenient=True)}
