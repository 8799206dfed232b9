"""What a case does to other people's objects is put back, or is not done."""

import pytest

from harness.lab.cluster.api import kube_object
from harness.lab.faults.tools import admin, existing
from tests.kube.helpers import QUICK

pytestmark = pytest.mark.lab
NODE, MAPS = "/api/v1/nodes/node-2", "/api/v1/namespaces/default/configmaps"
CASES = f"""
import threading

from harness.core import case, expect, step


def cordon(cluster, cordoned=True):
    cluster.change("PATCH", "Node", "node-2", {{"spec": {{"unschedulable": cordoned}}}})


@case("OWN1", title="It cordons and fails", changes=["Node"])
def test_cordons(cluster):
    cordon(cluster)
    cluster.client.send("PATCH", "{NODE}", {{"metadata": {{"labels": {{"drained": "yes"}}}}}})
    expect("Its cordon", cluster.client.get("{NODE}")["spec"]["unschedulable"], False)


@case("OWN2", title="It cordons and hangs", changes=["Node", "ConfigMap"])
def test_hangs(cluster):
    cordon(cluster)
    cluster.change("PATCH", "ConfigMap", "theirs", {{"data": {{"a": "ours", "b": "ours"}}}})
    with step("It hangs"):
        threading.Event().wait(600)


@case("OWN3", title="It uncordons by itself, and hangs", changes=["Node"])
def test_uncordons(cluster):
    cordon(cluster)
    cordon(cluster, False)
    with step("It hangs"):
        threading.Event().wait(600)


@case("OWN4", title="It deletes")
def test_deletes(cluster):
    cluster.delete("ConfigMap", "theirs")


@case("OWN5", title="It creates past the fixtures")
def test_creates(cluster):
    cluster.client.send("POST", "{MAPS}", {{"kind": "ConfigMap", "metadata": {{"name": "unmarked"}}}})
    expect("It is there", bool(cluster.client.get("{MAPS}/unmarked")), True)


@case("OWN6", title="It empties a namespace")
def test_deletes_all(cluster):
    cluster.client.send("DELETE", "{MAPS}")
"""


@pytest.fixture
def own(tmp_path):
    (tmp_path / "own/cases/own").mkdir(parents=True)
    (tmp_path / "own/cases/own/test_own.py").write_text(CASES)
    return QUICK | {"extensions": str(tmp_path / "own")}


@pytest.fixture
def api(lab):
    with existing(
        lab, kube_object("v1", "ConfigMap", "theirs", "default", data={"a": "theirs", "b": "theirs"})
    ):
        yield admin(lab)
    admin(lab).send("PATCH", NODE, {"spec": {"unschedulable": False}})


def killed(mlconform, own, case):
    running = mlconform.start("run", case, target=own)
    running.until("It hangs")
    running.process.kill()
    running.wait()


def test_teardown_puts_back_what_was_changed_and_nothing_else_is_sent(mlconform, api, own):
    ran = mlconform("run", "OWN1", "OWN4", "OWN5", "OWN6", target=own)
    assert ran.verdicts == {"OWN1": "fail", "OWN4": "error", "OWN5": "pass", "OWN6": "error"}, ran.output
    assert ran.case("OWN1")["observed"] == "True"
    assert "this run did not create that object" in ran.case("OWN4")["reason"]
    assert ran.report["leftovers"] == []
    assert "unschedulable" not in api.get(NODE)["spec"]
    assert "drained" not in api.get(NODE)["metadata"]["labels"]
    assert api.get(f"{MAPS}/theirs")
    assert not api.get(f"{MAPS}/unmarked")


def test_after_a_kill_sweep_uncordons_the_node_and_keeps_a_later_change(mlconform, api, own):
    killed(mlconform, own, "OWN2")
    api.send("PATCH", f"{MAPS}/theirs", {"data": {"b": "newer"}})
    assert "change to Node node-2 (spec.unschedulable)" in mlconform("sweep", target=own).stdout
    assert api.get(NODE)["spec"]["unschedulable"]
    swept = mlconform("sweep", "--yes", target=own)
    assert swept.code == 0, swept.output
    assert "unschedulable" not in api.get(NODE)["spec"]
    assert api.get(f"{MAPS}/theirs")["data"] == {"a": "theirs", "b": "newer"}


@pytest.mark.full
def test_a_cordon_that_came_after_the_case_had_undone_its_own_stays(mlconform, api, own):
    killed(mlconform, own, "OWN3")
    api.send("PATCH", NODE, {"spec": {"unschedulable": True}})
    assert mlconform("sweep", "--yes", target=own).code == 0
    assert api.get(NODE)["spec"]["unschedulable"]
