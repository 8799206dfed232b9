"""Cordoning and stopping a node, on the site `racks`: only an idle one, and it is always put back."""

import json
import shutil

import pytest

from harness.core.ownership.ledger import Ledger
from harness.lab.faults.tools import admin, existing, until
from harness.lab.sites import bystanders
from tests.kube.helpers import foreign_pod, run_id_of, traces_of, wait_running

pytestmark = pytest.mark.full
QUICK = {"cluster": {"namespace": "default"}, "timeouts": {"cluster": {"lease": 5}}}
TRAINS, RESUMES, ENDS = "Two ranks on two nodes train", "Both ranks resume", "Training ends bit-exact"


@pytest.fixture(scope="module")
def lab(racks):
    return racks


@pytest.fixture
def api(lab):
    return admin(lab)


def nodes_of(api):
    return {
        node["metadata"]["name"]: {
            "labels": node["metadata"]["labels"],
            "spec": node["spec"],
            "accelerators": node["status"]["allocatable"]["nvidia.com/gpu"],
            "ready": next(one["status"] for one in node["status"]["conditions"] if one["type"] == "Ready"),
        }
        for node in api.items("/api/v1/nodes")
    }


def marked(api, mark):
    return [name for name, node in nodes_of(api).items() if f"mlconform.dev/{mark}" in node["labels"]]


@pytest.fixture
def restarts_kueue():
    return False


@pytest.fixture(autouse=True)
def all_stays_as_it_was(lab, api, restarts_kueue):
    before = nodes_of(api)
    with bystanders.watching(lab, submitting=not restarts_kueue) as disturbances:
        yield
    assert nodes_of(api) == before
    assert disturbances == []


def only(node):
    return {"cluster": {"recovery": {"nodes": {"selector": {"kubernetes.io/hostname": node}}}}}


def test_a_drained_rank_resumes_on_another_node(mlconform):
    ran = mlconform("run", "C82", target=QUICK)
    assert ran.verdicts == {"C82": "pass"}, ran.output
    events = ran.case("C82")["events"]
    (node,) = (event["text"].split()[1] for event in events if event["text"].startswith("cordoned"))
    places = [
        event["text"].split()[-1]
        for event in events
        if event["lane"].startswith("rank") and event["kind"] == "begin"
    ]
    assert node in places[:2]
    assert node not in places[2:]


def test_training_outlives_a_dead_node(mlconform, api):
    ran = mlconform("run", "C83", target=QUICK)
    assert ran.verdicts == {"C83": "pass"}, ran.output
    assert ran.case("C83")["metrics"]["time_to_resume"] > 60  # Kueue's own grace
    assert traces_of(api, ran.report["run_id"]) == []


def test_a_node_with_somebodys_pod_is_left_alone(mlconform, api):
    (node,) = {pod["spec"]["nodeName"] for pod in api.items("/api/v1/namespaces/neighbours/pods")}
    ran = mlconform("run", "C83", target=only(node))
    assert ran.verdicts == {"C83": "skip"}, ran.output
    assert "it runs the pod neighbours/bystander-running" in ran.case("C83")["reason"]


def test_a_pod_that_arrives_as_the_node_is_cordoned_keeps_it_running(mlconform, lab, api):
    running = mlconform.start("run", "C83", target=QUICK)
    until("the cordon", lambda: marked(api, "cordoned-by"), 120)
    late = foreign_pod(lab, "late", accelerators=0)
    (late["spec"]["nodeName"],) = marked(api, "cordoned-by")
    with existing(lab, late):
        ran = running.wait()
        wait_running(api, late)
    assert ran.verdicts == {"C83": "skip"}, ran.output
    assert "it runs the pod default/late" in ran.case("C83")["reason"]


def test_a_stop_command_that_stops_nothing_is_no_verdict(mlconform):
    idle = {"cluster": {"namespace": "default", "recovery": {"nodes": {"stop_command": ["true", "{node}"]}}}}
    ran = mlconform("run", "C83", target=idle | {"timeouts": {"cluster": {"notice": 5}}})
    assert ran.verdicts == {"C83": "error"}, ran.output
    assert "stop_command succeeded, but rank" in ran.case("C83")["reason"]


MOMENTS = [
    ("C82", TRAINS),
    ("C82", "cordoned-by"),
    ("C82", RESUMES),
    ("C82", ENDS),
    ("C83", TRAINS),
    ("C83", "cordoned-by"),
    ("C83", "stopped"),
    ("C83", RESUMES),
    ("C83", ENDS),
]


@pytest.mark.parametrize(("case", "moment"), MOMENTS)
def test_after_kill_9_a_sweep_puts_every_node_back(mlconform, api, case, moment):
    running = mlconform.start("run", case, target=QUICK)
    run_id = run_id_of(running)
    if " " in moment:
        running.until(moment)
    else:
        until("the node's mark", lambda: marked(api, moment), 120)
    running.process.kill()
    running.wait()
    swept = mlconform("sweep", "--yes", target=QUICK)
    assert swept.code == 0, swept.output
    assert traces_of(api, run_id) == []


def test_a_sweep_with_no_ledger_finds_the_stopped_node_by_its_marks(mlconform, api):
    running = mlconform.start("run", "C83", target=QUICK)
    run_id = run_id_of(running)
    running.until(RESUMES)
    running.process.kill()
    running.wait()
    assert "harness.lab.power" not in json.dumps([vars(one) for one in Ledger(run_id).outstanding()])
    shutil.rmtree(Ledger(run_id).folder)
    until("the node to be marked", lambda: "Unknown" in str(nodes_of(api)), 120)
    swept = mlconform("sweep", "--yes", target=QUICK)
    assert swept.code == 0, swept.output
    assert traces_of(api, run_id) == []


@pytest.mark.parametrize("restarts_kueue", [True])
def test_every_fault_is_caught(mlconform):
    ran = mlconform("selfcheck", "C83", "--json")
    assert {trial["outcome"] for trial in json.loads(ran.stdout)} == {"passed", "caught", "exempt"}, (
        ran.output
    )
