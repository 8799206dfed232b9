"""Admission policies that are known to be in force, and afterwards known to be gone."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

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


def _mutated_crds(api: LabApi, policies: Sequence[Object]) -> list[Object]:
    names = {
        f"{resource.partition('/')[0]}.{group}"
        for policy in policies
        if policy["kind"] == "MutatingAdmissionPolicy"
        for rule in policy["spec"]["matchConstraints"]["resourceRules"]
        for group in rule["apiGroups"]
        for resource in rule["resources"]
        if group
    }
    paths = [path_of("apiextensions.k8s.io/v1", "CustomResourceDefinition", name=name) for name in names]
    return list(filter(None, map(api.find, paths)))


def _can_mutate(api: LabApi, crd: Object, canary: str) -> bool:
    """Policies learn of a new kind every five seconds. Until then the server answers 503 to what one matches."""
    spec = crd["spec"]
    version = next(each["name"] for each in spec["versions"] if each["served"])
    body = kube_object(f"{spec['group']}/{version}", spec["names"]["kind"], canary)
    path = path_of(body["apiVersion"], body["kind"], "default" if spec["scope"] == "Namespaced" else None)
    try:
        api.request("POST", f"{path}?dryRun=All", body)
    except LabApiError as error:
        return error.status not in (404, 503)  # any other refusal of the empty object comes later
    return True


@contextmanager
def in_force(api: LabApi, policies: Sequence[Object]) -> Iterator[None]:
    """The API server loads policies in order, so a canary that is made and deleted last shows when it has."""
    name = f"canary-{random_tag(6)}"

    def only(named: str) -> Object:
        rule = {"apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*"]}
        return {"resourceRules": [rule | {"operations": ["CREATE"], "resourceNames": [named]}]}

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
        for crd in _mutated_crds(api, policies):
            until(
                f"policies to know {crd['metadata']['name']}",
                partial(_can_mutate, api, crd, f"{name}-marked"),
            )
        yield
    finally:
        for body in objects:
            api.delete(path_to(body))
        until("the admission policies to be dropped", lambda: not any(loaded()))
