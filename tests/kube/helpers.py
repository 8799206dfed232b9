"""Looking at the lab's cluster, and acting in it as somebody other than the harness."""

import base64
import json
from contextlib import contextmanager

import yaml

from harness.core.ownership.names import random_tag
from harness.kube.objects import condition
from harness.lab.cluster.api import kube_object
from harness.lab.faults.tools import admin, existing, python_image, until

RBAC = "rbac.authorization.k8s.io/v1"
# An existing namespace spares a test the five seconds that deleting one takes.
QUICK = {"cluster": {"namespace": "default"}}


def traces_of(api, run_id):
    """Every object of any kind that mentions the run. Events are left out: the server expires them."""
    groups = [
        "/api/v1",
        *(f"/apis/{g['preferredVersion']['groupVersion']}" for g in api.get("/apis")["groups"]),
    ]
    paths = [
        f"{group}/{resource['name']}"
        for group in groups
        for resource in api.get(group)["resources"]
        if "list" in resource["verbs"]
        and resource["name"] not in ("events", "customresourcedefinitions", "componentstatuses")
    ]
    return [
        f"{path}/{obj['metadata']['name']}"
        for path in paths
        for obj in api.items(path)
        if run_id in json.dumps(obj)
    ]


def run_id_of(running):
    return running.until("to run on").split()[1].rstrip(":")


@contextmanager
def namespace(lab, **labels):
    made = kube_object("v1", "Namespace", f"team-{random_tag(5)}")
    made["metadata"]["labels"] = labels
    with existing(lab, made):
        yield made["metadata"]["name"]


def write_kubeconfig(lab, file, cluster=None, user=None):
    """The lab's kubeconfig with another user, or other settings for its cluster. Returns target changes."""
    config = yaml.safe_load(lab.kubeconfig.read_text())
    config["clusters"][0]["cluster"] |= cluster or {}
    if user is not None:
        config["users"][0]["user"] = user
    file.write_text(yaml.safe_dump(config))
    return {"kubeconfig": str(file)}


@contextmanager
def user_with(lab, roles):
    """The token of a new service account that has these roles and no others."""
    api, name = admin(lab), f"user-{random_tag(5)}"
    objects = [kube_object("v1", "ServiceAccount", name, "default")]
    for role in roles:
        place, kind = role["metadata"].get("namespace"), role["kind"]
        subjects = [{"kind": "ServiceAccount", "name": name, "namespace": "default"}]
        reference = {"apiGroup": "rbac.authorization.k8s.io", "kind": kind, "name": name}
        objects += [
            kube_object(RBAC, kind, name, place, rules=role["rules"]),
            kube_object(RBAC, f"{kind}Binding", name, place, subjects=subjects, roleRef=reference),
        ]
    with existing(lab, *objects):
        yield api.send("POST", f"/api/v1/namespaces/default/serviceaccounts/{name}/token", {"spec": {}})[
            "status"
        ]["token"]


def pull_secret(password):
    login = json.dumps({"auths": {"r.example": {"password": password}}})
    data = {".dockerconfigjson": base64.b64encode(login.encode()).decode()}
    return kube_object("v1", "Secret", "pull", "default", type="kubernetes.io/dockerconfigjson", data=data)


def foreign_pod(lab, name, namespace="default", accelerators=1, labels=None):
    container = {
        "name": "main",
        "image": python_image(lab),
        "command": ["sh", "-c", "trap exit TERM; sleep 3600 & wait"],
        "resources": {"limits": {"nvidia.com/gpu": str(accelerators)}},
    }
    pod = kube_object("v1", "Pod", name, namespace, spec={"containers": [container]})
    pod["metadata"]["labels"] = labels or {}
    return pod


def wait_running(api, pod):
    path = f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{pod['metadata']['name']}"
    until("the foreign pod to run", lambda: api.get(path)["status"]["phase"] == "Running")
    return path


@contextmanager
def accelerators_per_node(lab, count):
    lab.control("cluster", "accelerators", count=count)
    try:
        yield
    finally:
        lab.control("cluster", "accelerators")


def until_it_takes_pods(api, name):
    """A node that was lost keeps its taints for some seconds after it is Ready."""

    def takes_pods():
        node = api.get(f"/api/v1/nodes/{name}")
        return condition(node, "Ready") and not node["spec"].get("taints")

    until(f"{name} to take pods again", takes_pods)
