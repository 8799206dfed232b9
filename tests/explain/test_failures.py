"""What needs a broken lab: a dead Kueue, a job that it has given up on, and the first lines of C12's failures."""

import pytest

from harness.lab.cluster.api import kube_object
from harness.lab.faults.registry import all_faults, find_fault
from harness.lab.faults.tools import kueue_configured, stopped, until
from harness.lab.selfcheck import try_fault
from tests.explain.reading import command
from tests.explain.staging import empty_stage

pytestmark = [pytest.mark.lab, pytest.mark.full]

FIRST_LINES = {
    "kueue-stopped": "the controller of Kueue is not running",
    "no-borrowing": "it owns 0, and no other queue is in its cohort",
    "read-only-volume": "Read-only file system",
    "reclaim-off": "it does not take it back: its reclaimWithinCohort is Never",
    "preemptor-hangs": "the init container hang of pod preemptor",
    "volume-wiped": "was gone from the volume",
    "restarts-from-zero": "was there, but the job did not load it",
    "optimizer-not-restored": "The resume did not restore all of the saved state",
}


def test_every_fault_of_c12_is_listed():
    assert {fault.name for fault in all_faults() if (fault.case, fault.verdict) == ("C12", "fail")} == set(
        FIRST_LINES
    )


@pytest.mark.parametrize("name", FIRST_LINES)
def test_the_first_line_of_a_failure_names_its_cause(name, lab, lab_with, tmp_path):
    lab_with("kueue", "trainer", "storage")
    trial = try_fault(lab, find_fault("C12", name), tmp_path)
    assert trial.outcome == "caught", trial.detail
    assert FIRST_LINES[name] in trial.detail


def explained(stage, name):
    return command("explain", name, "--json", "--target", "lab", "-n", stage.namespace)


def test_a_dead_kueue_is_named(lab, lab_with):
    lab_with("kueue")
    with empty_stage(lab) as stage:
        stage.queue("full")
        stage.wait_for(stage.job("first", "full"), "Admitted")
        stage.wait_for(stage.job("second", "full"), "insufficient unused")
        assert explained(stage, "job/second").code == 0
        with stopped(lab, "kueue"):
            said = explained(stage, "job/second")
    assert said.job["cause"] == "dead-controller"
    assert said.code == 1


def test_the_cause_outlives_the_pods_that_kueue_takes_back(lab, lab_with):
    lab_with("kueue")
    soon = {"timeout": "10s", "requeuingStrategy": {"backoffBaseSeconds": 600, "backoffMaxSeconds": 600}}
    with kueue_configured(lab, {"waitForPodsReady": soon}), empty_stage(lab) as stage:
        stage.queue("roomy", "1")
        claim = {"name": "data", "persistentVolumeClaim": {"claimName": "nowhere"}}
        image = {"image": "localhost/nowhere:1", "imagePullPolicy": "Never"}
        stage.job("selector", "roomy", nodeSelector={"pool": "nowhere"})
        stage.job("volume", "roomy", volumes=[claim])
        stage.wait_for(stage.job("image", "roomy", container=image), "PodsReadyTimeout")
        until(
            "the pods to go", lambda: not list(stage.api.items(f"/api/v1/namespaces/{stage.namespace}/pods"))
        )
        for name in ("selector", "volume", "image"):
            job = explained(stage, f"job/{name}").job
            assert (job["outlook"], job["cause"]) == ("never", name)


def test_c25_warns_of_stuck_work_until_its_fix_is_followed(lab, lab_with, mlconform):
    def warnings():
        said = mlconform("run", "C25", "--target", "lab").case("C25")["warnings"]
        return [one for one in said if one.endswith("[stuck-work]") and stage.namespace in one]

    lab_with("kueue")
    with empty_stage(lab) as stage:
        stage.job("stuck", serviceAccountName="trainer")
        until("the cause", lambda: explained(stage, "job/stuck").job["cause"] == "service-account")
        [warning] = warnings()
        assert "ServiceAccount trainer does not exist. Create it" in warning
        stage.create(kube_object("v1", "ServiceAccount", "trainer", stage.namespace))
        assert warnings() == []
