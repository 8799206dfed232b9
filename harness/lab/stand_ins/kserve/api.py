"""The part of KServe's API that the stand-in serves. The API server refuses the rest."""

import json

from harness.lab.cluster.api import Object

GROUP = "serving.kserve.io"
API = f"{GROUP}/v1beta1"

_ANYTHING = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
_STRINGS = {"type": "object", "additionalProperties": {"type": "string"}}
_AMOUNT = {"x-kubernetes-int-or-string": True}
PREDICTOR_FIELDS: Object = {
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
"""What a predictor has besides a pod's spec."""


def definition(pod_schema: Object) -> Object:
    containers = pod_schema["properties"]["containers"] | {"minItems": 1}
    predictor = _closed(
        pod_schema["properties"] | PREDICTOR_FIELDS | {"containers": containers}, "containers"
    )
    schema = {
        "type": "object",
        "required": ["spec"],
        "properties": {"spec": _closed({"predictor": predictor}, "predictor"), "status": _ANYTHING},
    }
    ready = {"name": "Ready", "type": "string", "jsonPath": ".status.conditions[?(@.type=='Ready')].status"}
    version = {
        "name": "v1beta1",
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "additionalPrinterColumns": [ready],
        "schema": {"openAPIV3Schema": schema},
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": f"inferenceservices.{GROUP}",
            "labels": {"app.kubernetes.io/version": "stand-in"},
        },
        "spec": {
            "group": GROUP,
            "scope": "Namespaced",
            "names": {"kind": "InferenceService", "plural": "inferenceservices", "shortNames": ["isvc"]},
            "versions": [version],
        },
    }


def _closed(properties: Object, required: str) -> Object:
    # Other fields are kept, not pruned, so that the policy below can refuse them by name.
    return _ANYTHING | {"properties": properties, "required": [required]}


def installation(crd: Object) -> list[Object]:
    """KServe's ConfigMap, and an admission policy that refuses every field that the CRD does not list."""
    schema = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
    known = {"spec": schema["properties"], "spec.predictor": schema["properties"]["predictor"]["properties"]}
    validations = []
    for place, fields in known.items():
        unknown = f"dyn(object.{place}).filter(field, !(field in {json.dumps(list(fields))}))"
        message = f"'The KServe stand-in does not implement {place}.' + string({unknown}[0])"
        validations.append({"expression": f"size({unknown}) == 0", "messageExpression": message})
    rule = {
        "apiGroups": [GROUP],
        "apiVersions": ["*"],
        "operations": ["CREATE", "UPDATE"],
        "resources": ["inferenceservices"],
    }
    admission = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": "kserve-stand-in"}}
    settings = {
        "deploy": {"defaultDeploymentMode": "Standard"},
        "ingress": {"ingressDomain": "example.com", "disableIngressCreation": True},
        "service": {"serviceClusterIPNone": False},
    }
    return [
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "kserve"}},
        {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": "inferenceservice-config", "namespace": "kserve"},
            "data": {key: json.dumps(value) for key, value in settings.items()},
        },
        admission
        | {
            "kind": "ValidatingAdmissionPolicy",
            "spec": {"matchConstraints": {"resourceRules": [rule]}, "validations": validations},
        },
        admission
        | {
            "kind": "ValidatingAdmissionPolicyBinding",
            "spec": {"policyName": "kserve-stand-in", "validationActions": ["Deny"]},
        },
    ]
