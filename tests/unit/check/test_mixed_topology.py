"""A job of which only some pods ask for a topology."""

import pytest

from harness.queues.reading.from_files import read_setup
from harness.queues.rules.judgement import by_the_rules
from tests.check.setups import GPU, KUEUE, QUEUE, flavor, kube_object, local, node, pod, queue, written

HOST = "kubernetes.io/hostname"


@pytest.mark.parametrize("tolerates", [False, True])
def test_the_others_must_still_find_a_node(tmp_path, tolerates):
    racked, plain = node("racked", 8), node("plain", 8)
    racked["metadata"]["labels"], plain["metadata"]["labels"] = {"pool": "a", HOST: "racked"}, {"pool": "b"}
    plain["spec"] = {"taints": [{"key": "dear", "effect": "NoSchedule"}]}
    asks = {"annotations": {"kueue.x-k8s.io/podset-required-topology": HOST}}
    tolerations = [{"key": "dear", "operator": "Exists"}] * tolerates
    replicas = {
        "Master": {"template": {"metadata": asks, "spec": pod({GPU: 1}, "pytorch")}},
        "Worker": {"template": {"spec": pod({GPU: 1}, "pytorch", tolerations=tolerations)}},
    }
    objects = [
        kube_object(KUEUE, "Topology", "hosts", spec={"levels": [{"nodeLabel": HOST}]}),
        flavor("b", nodeLabels={"pool": "b"}),
        flavor("a", nodeLabels={"pool": "a"}, topologyName="hosts"),
        queue("q", {"b": {GPU: 8}, "a": {GPU: 8}}),
        local("q"),
        kube_object(
            "kubeflow.org/v1", "PyTorchJob", "j", "ml", {QUEUE: "q"}, spec={"pytorchReplicaSpecs": replicas}
        ),
        racked,
        plain,
    ]
    found = by_the_rules(*read_setup([str(written(tmp_path, objects))])).found
    assert ["the taint dear" in one.problem for one in found if one.rule == "unschedulable"] == [True] * (
        not tolerates
    )
