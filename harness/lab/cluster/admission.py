"""Admission policies that are known to be in force, and afterwards known to be gone."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from harness.core.ownership.names import random_tag
from harness.lab.cluster.api import LabApi, LabApiError, Object, kube_object, path_of, path_to, until

MUTATING = "admissionregistration.k8s.io/v1beta1"
VALIDATING = "admissionregistration.k8s.io/v1"


def is_policy(body: Object) -> bool:
    return "AdmissionPolicy" in body["kind"]


def mutating(name: str, match: Object, patches: str) -> list[Object]:
    """A policy and its binding. `patches` is a CEL list of JSON patches."""
    mutation = {"patchType": "JSONPatch", "jsonPatch": {"expression": patches}}
    spec = {"matchConstraints": match, "reinvocationPolicy": "Never", "mutations": [mutation]}
    return [
        kube_object(MUTATING, "MutatingAdmissionPolicy", name, spec=spec),
        kube_object(MUTATING, "MutatingAdmissionPolicyBinding", name, spec={"policyName": name}),
    ]


def validating(name: str, match: Object, allowed: str, message: str) -> list[Object]:
    spec = {"matchConstraints": match, "validations": [{"expression": allowed, "message": message}]}
    binding = {"policyName": name, "validationActions": ["Deny"]}
    return [
        kube_object(VALIDATING, "ValidatingAdmissionPolicy", name, spec=spec),
        kube_object(VALIDATING, "ValidatingAdmissionPolicyBinding", name, spec=binding),
    ]


@contextmanager
def in_force(api: LabApi, policies: Sequence[Object]) -> Iterator[None]:
    """The API server loads policies in order, so a canary that is made and deleted last shows when it has."""
    name = f"canary-{random_tag(6)}"

    def only(account: str) -> Object:
        rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["serviceaccounts"]}
        return {"resourceRules": [rule | {"operations": ["CREATE"], "resourceNames": [account]}]}

    def answer(account: str) -> Object | None:
        path = f"{path_of('v1', 'ServiceAccount', 'default')}?dryRun=All"
        try:
            return api.request("POST", path, kube_object("v1", "ServiceAccount", account))
        except LabApiError as error:
            if name not in str(error):
                raise
            return None

    def loaded() -> list[bool]:
        marked = "annotations" in (answer(f"{name}-marked") or {}).get("metadata", {})
        return [marked, answer(f"{name}-refused") is None]

    mark = "[JSONPatch{op: 'add', path: '/metadata/annotations', value: {'seen': 'yes'}}]"
    objects = [
        *policies,
        *mutating(name, only(f"{name}-marked"), mark),
        *validating(name, only(f"{name}-refused"), "false", "a canary"),
    ]
    try:
        for body in objects:
            api.create(body)
        until("the admission policies to take effect", lambda: all(loaded()))
        yield
    finally:
        for body in objects:
            api.delete(path_to(body))
        until("the admission policies to be dropped", lambda: not any(loaded()))
