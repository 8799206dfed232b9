"""The hardware cases on a lab of their own, with four nodes and the torch image."""

import csv
import json
import re

import pytest

from harness.lab import Lab
from harness.lab.faults.nodes import BAD, NODES
from harness.lab.faults.registry import find_fault
from harness.lab.faults.tools import admin, until
from tests.kube.helpers import until_it_takes_pods

pytestmark = pytest.mark.full


@pytest.fixture(scope="module")
def lab(state_folder, tmp_path_factory):
    shared = Lab().started("cluster")
    state = state_folder if shared and shared.info["nodes"] == len(NODES) else tmp_path_factory.mktemp("four")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLCONFORM_STATE", str(state))
        with Lab().use(["hardware", "storage", "endpoint"], nodes=len(NODES)):
            yield Lab()


def not_passed(ran):
    return {name: verdict for name, verdict in ran.verdicts.items() if verdict != "pass"}


def actions(ran):
    with (ran.out / "return-or-retest.csv").open(newline="") as file:
        return {row["node"]: row["action"] for row in csv.DictReader(file)}


def our_pods(lab):
    return list(admin(lab).items("/api/v1/pods", labelSelector="mlconform.dev/run"))


@pytest.mark.parametrize("turn", range(10))
def test_a_sound_lab_passes_ten_times_in_ten(mlconform, turn):
    ran = mlconform("run", "--profile", "hardware", "--target", "lab")
    assert not_passed(ran) == {}, ran.output
    assert len(ran.verdicts) == 7 * len(NODES) + 2
    assert ran.code == 0
    assert ran.report["profiles"][0]["verdict"] == "partial"
    assert actions(ran) == {}


@pytest.mark.parametrize("case", [f"C7{digit}" for digit in range(8)])
def test_each_fault_is_caught_on_its_own_node_and_no_other(mlconform, case):
    ran = mlconform("selfcheck", case, "--json")
    assert {trial["outcome"] for trial in json.loads(ran.stdout)} == {"passed", "caught"}, ran.stderr


def test_a_retest_takes_only_the_slow_node_and_holds_it_to_the_first_runs_peers(mlconform, lab):
    with find_fault("C71", "node-throttled").inject(lab):
        first = mlconform("run", "C71", "--target", "lab")
        assert actions(first) == {BAD: "return"}
        running, visited = mlconform.start("run", "--failed-in", first.out, "--target", "lab"), set()

        def ended():
            visited.update(pod["spec"].get("nodeName", BAD) for pod in our_pods(lab))
            return running.process.poll() is not None

        until("the retest to end", ended, 600)
    assert visited == {BAD}
    assert not_passed(running.wait()) == {f"C71[{BAD}]": "fail"}


def test_workers_together_hold_no_more_nodes_than_the_target_allows(mlconform, lab):
    target, held = {"cluster": {"nodes": {"at_once": 2}}}, []
    running = mlconform.start("run", "C70", "C71", "-n", "3", target=target)

    def ended():
        held.append(
            sum(
                pod["status"]["phase"] in ("Pending", "Running") and not has_ended(pod)
                for pod in our_pods(lab)
            )
        )
        return running.process.poll() is not None

    def has_ended(pod):
        return any("terminated" in one["state"] for one in pod["status"].get("containerStatuses", []))

    until("the run to end", ended, 600)
    assert max(held) == 2
    assert not_passed(running.wait()) == {}


def test_a_node_that_is_lost_midway_is_untested_and_the_profile_fails(mlconform, lab):
    target = {"cluster": {"nodes": {"load": {"burn": 15}}}, "profiles": {"one": {"required": ["C72"]}}}
    running = mlconform.start("run", "--profile", "one", target=target)

    def started():
        return any(
            pod["spec"].get("nodeName") == BAD and pod["status"]["phase"] == "Running"
            for pod in our_pods(lab)
        )

    until("its pod to run", started)
    lab.control("cluster", "stop_node", node=BAD)
    try:
        running.until("Each device gives the same product every time")
    finally:
        lab.control("cluster", "start_node", node=BAD)
        until_it_takes_pods(admin(lab), BAD)
    ran = running.wait()
    assert not_passed(ran) == {f"C72[{BAD}]": "error"}, ran.output
    assert actions(ran) == {BAD: "untested"}
    # Which of the two it is depends on whether Kubernetes calls the node lost before the load's deadline.
    assert re.search("lost midway|log could not be read", ran.case(f"C72[{BAD}]")["reason"])
    assert ran.report["profiles"][0]["verdict"] == "failure"
    assert ran.report["leftovers"] == []
    assert ran.code == 3


def test_a_node_whose_pod_cannot_reach_a_device_is_untested_and_not_returned(mlconform, lab):
    with find_fault("C70", "no-device").inject(lab) as changes:
        ran = mlconform("run", "C70", target=changes)
    assert actions(ran) == {BAD: "untested"}
    assert "cluster.nodes.image" in ran.case(f"C70[{BAD}]")["reason"]
    assert ran.code == 3
