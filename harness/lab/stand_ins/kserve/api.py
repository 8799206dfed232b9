"""The part of KServe's API that the stand-in serves. The API server refuses the rest."""

import json
from collections.abc import Sequence

from harness.lab.cluster.api import Object, kube_object

GROUP = "serving.kserve.io"
API = f"{GROUP}/v1beta1"
RUNTIME_API = f"{GROUP}/v1alpha1"
DOMAIN = "example.com"

_ANYTHING = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
_STRINGS = {"type": "object", "additionalProperties": {"type": "string"}}
_AMOUNT = {"x-kubernetes-int-or-string": True}
COMPONENT_FIELDS: Object = {
    "minReplicas": {"type": "integer", "minimum": 0},
    "maxReplicas": {"type": "integer", "minimum": 0},
    "labels": _STRINGS,
    "annotations": _STRINGS,
    "deploymentStrategy": {
        "type": "object",
        "properties": {
            "type": {"type": "string"},
            "rollingUpdate": {
                "type": "object",
                "properties": {"maxSurge": _AMOUNT, "maxUnavailable": _AMOUNT},
            },
        },
    },
}
"""What a predictor or a transformer has besides a pod's spec."""
MODEL_FIELDS: Object = {
    "modelFormat": {
        "type": "object",
        "required": ["name"],
        "properties": {"name": {"type": "string"}, "version": {"type": "string"}},
    },
    **{name: {"type": "string"} for name in ("runtime", "storageUri", "protocolVersion")},
}
"""What a `model` block has besides a container's fields."""
RUNTIME_POD_FIELDS = ("affinity", "imagePullSecrets", "nodeSelector", "tolerations", "volumes")


def definitions(pod_schema: Object) -> list[Object]:
    """The CRDs, that of InferenceService first."""
    pod = pod_schema["properties"]
    component = pod | COMPONENT_FIELDS | {"containers": pod["containers"] | {"minItems": 1}}
    model = {
        "type": "object",
        "required": ["modelFormat"],
        "properties": pod["containers"]["items"]["properties"] | MODEL_FIELDS,
    }
    predictor = _closed(component | {"model": model}) | {
        "oneOf": [{"required": ["containers"]}, {"required": ["model"]}]
    }
    service = _closed({"predictor": predictor, "transformer": _closed(component, "containers")}, "predictor")
    runtime = _closed({name: pod[name] for name in ("containers", *RUNTIME_POD_FIELDS)}, "containers")
    ready = {"name": "Ready", "type": "string", "jsonPath": ".status.conditions[?(@.type=='Ready')].status"}
    return [
        _definition(API, "InferenceService", service, short_names=["isvc"], columns=[ready]),
        _definition(RUNTIME_API, "ServingRuntime", runtime),
        _definition(RUNTIME_API, "ClusterServingRuntime", runtime),
    ]


def _definition(
    api: str, kind: str, spec: Object, short_names: Sequence[str] = (), columns: Sequence[Object] = ()
) -> Object:
    schema = {"type": "object", "required": ["spec"], "properties": {"spec": spec, "status": _ANYTHING}}
    version = {
        "name": api.partition("/")[2],
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "additionalPrinterColumns": columns,
        "schema": {"openAPIV3Schema": schema},
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{kind.lower()}s.{GROUP}", "labels": {"app.kubernetes.io/version": "stand-in"}},
        "spec": {
            "group": GROUP,
            "scope": "Cluster" if kind.startswith("Cluster") else "Namespaced",
            "names": {"kind": kind, "plural": f"{kind.lower()}s", "shortNames": short_names},
            "versions": [version],
        },
    }


def _closed(properties: Object, *required: str) -> Object:
    # Other fields are kept, not pruned, so that the policy below can refuse them by name.
    return _ANYTHING | {"properties": properties, "required": required}


def installation(crd: Object) -> list[Object]:
    """KServe's ConfigMap, and an admission policy that refuses every field that the CRD does not list."""
    schema = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
    known = {
        "spec": schema["properties"],
        **{f"spec.{name}": each["properties"] for name, each in schema["properties"].items()},
    }
    validations = []
    for place, fields in known.items():
        given = f"(has(object.{place}) ? dyn(object.{place}) : dyn({{}}))"
        unknown = f"{given}.filter(field, !(field in {json.dumps(list(fields))}))"
        message = f"'The KServe stand-in does not implement {place}.' + string({unknown}[0])"
        validations.append({"expression": f"size({unknown}) == 0", "messageExpression": message})
    rule = {
        "apiGroups": [GROUP],
        "apiVersions": ["*"],
        "operations": ["CREATE", "UPDATE"],
        "resources": ["inferenceservices"],
    }
    admission, name = "admissionregistration.k8s.io/v1", "kserve-stand-in"
    policy = {"matchConstraints": {"resourceRules": [rule]}, "validations": validations}
    binding = {"policyName": name, "validationActions": ["Deny"]}
    settings = {
        "deploy": {"defaultDeploymentMode": "Standard"},
        "ingress": {"ingressDomain": DOMAIN, "ingressClassName": "istio", "disableIngressCreation": False},
        "service": {"serviceClusterIPNone": False},
    }
    data = {key: json.dumps(value) for key, value in settings.items()}
    return [
        kube_object("v1", "Namespace", "kserve"),
        kube_object("v1", "ConfigMap", "inferenceservice-config", "kserve", data=data),
        kube_object(admission, "ValidatingAdmissionPolicy", name, spec=policy),
        kube_object(admission, "ValidatingAdmissionPolicyBinding", name, spec=binding),
    ]
