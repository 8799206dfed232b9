"""What the hardware cases may do to a cluster, shown without the torch image."""

import re

import pytest
import yaml

from harness.core import paths
from harness.lab.faults.tools import admin, until

pytestmark = pytest.mark.lab
NODES = {"selector": {"kubernetes.io/os": "linux"}, "at_once": 2, "image": "torch"}
EXAMPLES = re.findall(
    r"```yaml\n(.*?)```", (paths.CASES.parent / "docs/accepting/fast-network.md").read_text(), re.DOTALL
)


def test_without_its_key_each_case_skips_and_names_it(mlconform):
    target = {"cluster": {"nodes": None, "storage_test": None}, "endpoint": None}
    ran = mlconform("run", "--profile", "hardware", "C77", target=target)
    assert set(ran.verdicts.values()) == {"skip"}, ran.output
    assert ran.code == 1
    for case, key in {"C70": "cluster.nodes", "C76": "cluster.storage_test", "C77": "endpoint"}.items():
        assert key in ran.case(case)["reason"]


@pytest.mark.full
def test_a_stated_cap_and_skip_gpu_still_win(mlconform):
    capped = mlconform("run", "C71", target={"cluster": {"nodes": NODES, "accelerator": {"max": 4}}})
    assert "more than cluster.accelerator.max" in capped.case("C71[node-1]")["reason"]
    as_a_users = {"lab": False, "cluster": {"nodes": NODES}}  # the lab's own target ignores the variables
    none = mlconform("run", "C71", target=as_a_users, env={"SKIP_GPU": "1"})
    assert "SKIP_GPU" in none.case("C71[node-1]")["reason"]
    assert {*capped.verdicts.values(), *none.verdicts.values()} == {"skip"}


def test_a_cordoned_node_is_untested_and_the_others_are_measured(mlconform, lab):
    admin(lab).send("PATCH", "/api/v1/nodes/node-2", {"spec": {"unschedulable": True}})
    try:
        ran = mlconform("run", "C76", target={"cluster": {"storage_test": {"size": "4Mi"}}})
    finally:
        admin(lab).send("PATCH", "/api/v1/nodes/node-2", {"spec": {"unschedulable": False}})
    assert ran.verdicts["C76[node-1]"] == "pass", ran.output
    assert ran.verdicts["C76[node-2]"] == "error", ran.output
    assert ran.code == 3
    assert "node-2,untested,C76" in (ran.out / "return-or-retest.csv").read_text()
    assert ran.case("C76[node-2]")["reason"] == "node-2 was not tested: it is cordoned"


@pytest.mark.full
def test_a_volume_without_room_is_left_alone(mlconform):
    ran = mlconform("run", "C76", target={"cluster": {"storage_test": {"size": "500Ti"}}})
    assert ran.report["cases"], ran.output
    for result in ran.report["cases"]:
        assert "bytes free" in result["reason"]


@pytest.mark.parametrize(
    "example",
    [*(pytest.param(one, marks=pytest.mark.full) for one in EXAMPLES[:-1]), EXAMPLES[-1]],
    ids=["infiniband", "efa", "gke"],
)
def test_the_manuals_networks_make_pods_that_the_server_takes(mlconform, example):
    cluster = yaml.safe_load(example)["cluster"]
    cluster["nodes"] |= NODES
    ran = mlconform("preview", "C75", "--server", target={"cluster": cluster})
    pod = next(one for one in yaml.safe_load_all(ran.stdout) if one and one["kind"] == "Pod")
    (container,) = pod["spec"]["containers"]
    assert container["securityContext"]["capabilities"] == {"drop": ["ALL"], "add": ["IPC_LOCK"]}
    assert container["resources"]["limits"]["nvidia.com/gpu"] == "8"
    assert ran.code == 0, ran.output


def test_doctor_says_that_the_site_refuses_the_fast_networks_pods(mlconform, lab):
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    admin(lab).send("POST", "/api/v1/namespaces", {"metadata": {"name": "fenced", "labels": labels}})
    try:
        until(
            "its service account", lambda: admin(lab).get("/api/v1/namespaces/fenced/serviceaccounts/default")
        )
        nodes = NODES | {"network": {"capabilities": ["IPC_LOCK"]}}
        ran = mlconform("doctor", "C75", target={"cluster": {"namespace": "fenced", "nodes": nodes}})
    finally:
        admin(lab).send("DELETE", "/api/v1/namespaces/fenced")
        until("the namespace to go", lambda: not admin(lab).get("/api/v1/namespaces/fenced"))
    assert "The site refuses C75's pods" in ran.stdout
    assert "violates PodSecurity" in ran.stdout
