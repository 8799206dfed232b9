"""Which nodes may be taken out of use, and what the target must say for that."""

import pytest
from pydantic import ValidationError

from harness.core.support.nested import merged
from harness.core.target import Target
from harness.kube.api.client import KubeError
from harness.kube.recovery.nodes import NodeGuard

OURS = {"mlconform.dev/run": "ours"}
NODE = {
    "metadata": {"name": "n1", "labels": {"pool": "spare"}},
    "spec": {},
    "status": {"conditions": [{"type": "Ready", "status": "True"}]},
}
NO_SCALE_DOWN = {"annotations": {"cluster-autoscaler.kubernetes.io/scale-down-disabled": "true"}}


class Server:
    def __init__(self, pods, autoscaler):
        self._pods, self._autoscaler = pods, autoscaler

    def get(self, path):
        if self._autoscaler == "hidden":
            raise KubeError(path, 403, "forbidden")
        return self._autoscaler

    def items(self, path, **query):
        return iter(self._pods)


def settings(nodes, **more):
    return Target.model_validate({"cluster": {"context": "c", "recovery": {"nodes": nodes}, **more}}).cluster


def objection(change=None, pods=(), autoscaler=None, **keys):
    guard = NodeGuard(Server(pods, autoscaler), settings({"selector": {"pool": "spare"}}, **keys), OURS)
    return guard.objection(merged(NODE, change or {}))


def pod(owner=None, phase="Running", name="p", labels=None):
    metadata = {"name": name, "namespace": "team", "labels": labels, "ownerReferences": [{"kind": owner}]}
    return {"metadata": metadata, "status": {"phase": phase}}


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"change": {"metadata": {"labels": {"pool": "main"}}}}, "does not select"),
        (
            {"change": {"metadata": {"labels": {"node-role.kubernetes.io/control-plane": ""}}}},
            "control plane",
        ),
        ({"change": {"metadata": {"labels": {"karpenter.sh/nodepool": "a"}}}}, "Karpenter"),
        ({"change": {"spec": {"unschedulable": True}}}, "cordoned"),
        ({"change": {"status": {"conditions": []}}}, "not ready"),
        ({"autoscaler": {"data": {}}}, "autoscaler"),
        ({"autoscaler": "hidden"}, "autoscaler"),
        ({"autoscaled": True}, "autoscaler"),
        ({"pods": [pod("ReplicaSet")]}, "team/p"),
        ({"pods": [pod(phase="Pending")]}, "team/p"),
        ({"pods": [pod("Node", name="kube-apiserver-n1")]}, "kube-apiserver"),
        ({"pods": [pod(labels={"mlconform.dev/run": "another"})]}, "team/p"),
    ],
)
def test_a_node_is_left_alone(given, words):
    assert words in objection(**given)


@pytest.mark.parametrize(
    "given",
    [
        {},
        {
            "pods": [
                pod("DaemonSet"),
                pod("Job", "Succeeded"),
                pod("Node", name="kube-proxy-n1"),
                pod(labels=OURS),
            ]
        },
        {"autoscaled": True, "change": {"metadata": NO_SCALE_DOWN}},
    ],
)
def test_an_idle_node_may_be_taken(given):
    assert objection(**given) is None


@pytest.mark.parametrize(
    ("nodes", "words"),
    [
        ({"selector": {}}, "at least 1"),
        ({"selector": {"a": "b"}, "stop_command": ["off", "{node}"]}, "needs start_command"),
        (
            {"selector": {"a": "b"}, "stop_command": ["off", "n1"], "start_command": ["on", "{node}"]},
            "must hold",
        ),
    ],
)
def test_a_consent_that_could_do_harm_is_refused(nodes, words):
    with pytest.raises(ValidationError, match=words):
        settings(nodes)
