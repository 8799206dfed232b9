"""C25 and C26 on the lab's cluster, with several things wrong at once."""

from copy import deepcopy

import pytest

from harness.kube.labels import RUN_LABEL
from harness.lab.components.kueue.residents import resident_queue
from harness.lab.faults.own_queues import changed
from harness.lab.faults.tools import admin, deadlines, existing, python_image, stopped
from harness.lab.stand_ins.kserve.residents import resident_service

pytestmark = pytest.mark.lab
PROTECTED = "Inference in a cohort borrows nothing and reclaims everything"
ACTIVE = "Every queue in use is active"


def waiver(step, **more):
    return {"case": "C25", "step": step, "reason": "It is meant.", **more}


@pytest.fixture
def three_faults(lab):
    """Two that break one rule, and one that breaks a later one."""
    with (
        changed(lab, "inference", {"preemption": {"reclaimWithinCohort": "Never"}}, borrowingLimit=None),
        changed(lab, "training", {"stopPolicy": "Hold"}),
    ):
        yield


@pytest.mark.parametrize(
    ("waivers", "verdict", "step"),
    [
        pytest.param([], "fail", PROTECTED, marks=pytest.mark.full),
        ([waiver(PROTECTED)], "fail", ACTIVE),
        pytest.param(
            [waiver(PROTECTED, symptom="may borrow"), waiver(ACTIVE)],
            "fail",
            PROTECTED,
            marks=pytest.mark.full,
        ),
        pytest.param(
            [waiver(PROTECTED), waiver(ACTIVE, expiry="2020-01-01")], "fail", ACTIVE, marks=pytest.mark.full
        ),
        pytest.param([waiver(PROTECTED), waiver(ACTIVE)], "known", PROTECTED, marks=pytest.mark.full),
    ],
)
def test_every_rule_is_judged_and_a_waiver_hides_no_other_violation(
    mlconform, three_faults, waivers, verdict, step
):
    audit = mlconform("run", "C25", target={"waivers": waivers}).case("C25")
    assert audit["verdict"] == verdict, audit["reason"]
    assert audit["failed_step"] == step
    assert len(audit["steps"]) == 13
    assert [one["name"] for one in audit["steps"] if not one["ok"]] == [PROTECTED, ACTIVE]
    for words in ("reclaimWithinCohort: Never", "may borrow", "It is stopped"):
        assert words in audit["reason"]
    assert [one["name"] for one in audit["data"]["queue_shares"]["queues"]] == ["inference", "training"]


@pytest.mark.full
def test_an_annotation_accepts_a_finding_on_a_cluster_until_it_no_longer_occurs(mlconform, lab):
    held = resident_queue("held", 0, owner=False)
    held["metadata"]["annotations"] = {"accept.mlconform.dev/missing-flavor": "The racks come in May"}
    sound = deepcopy(held)
    held["spec"]["resourceGroups"][0]["flavors"][0]["name"] = "to-come"
    with existing(lab, held):
        accepted = mlconform("run", "C25", target={}).case("C25")
    with existing(lab, sound):
        stale = mlconform("run", "C25", target={}).case("C25")
    assert accepted["verdict"] == "pass", accepted["reason"]
    assert any("Accepted: The racks come in May [missing-flavor]" in one for one in accepted["warnings"])
    assert any(one.endswith("[stale-acceptance]") for one in stale["warnings"])


@pytest.mark.full
def test_no_output_holds_a_services_environment_or_arguments(mlconform, lab):
    service = resident_service(python_image(lab), "second", peak=64)
    service["spec"]["predictor"]["minReplicas"] = 1
    container = service["spec"]["predictor"]["containers"][0]
    container["env"] = [*container.get("env", []), {"name": "ANY", "value": "planted-in-env"}]
    container["args"] = [*container.get("args", []), "--key=planted-in-args"]
    with existing(lab, service):
        ran = mlconform("run", "C25", "C26", target={})
    assert ran.verdicts == {"C25": "fail", "C26": "fail"}
    assert "planted" not in ran.output
    assert [file for file in ran.out.rglob("*") if file.is_file() and b"planted" in file.read_bytes()] == []


@pytest.mark.full
def test_a_kueue_that_stops_during_the_replay_is_named(mlconform, lab):
    running = mlconform.start("run", "C26", target=deadlines(admit=5))
    path = "/apis/kueue.x-k8s.io/v1beta2/workloads"
    with admin(lab).stream(path, 120, watch="true", labelSelector=RUN_LABEL) as changes:
        changes.readline()
    with stopped(lab, "kueue"):
        running.until("Kueue is not answering")
    replay = running.wait().case("C26")
    assert replay["verdict"] == "fail"
    assert replay["reason"].startswith("Kueue is not answering")
