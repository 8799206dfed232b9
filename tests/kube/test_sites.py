"""The cluster cases on each kind of real cluster: true verdicts, and bystanders left alone."""

import pytest

from harness.lab.sites import bystanders
from tests.kube.helpers import traces_of

pytestmark = pytest.mark.lab

ALL = [f"C{number}" for number in range(1, 26)]
AS_THE_LAB = dict.fromkeys(ALL, "pass") | {"C1": "skip", "C16": "known", "C17": "known"}
QUEUED = [f"C{number}" for number in range(8, 22)]
NEED_TRAINJOBS = [case for case in QUEUED if case not in ("C11", "C13")]
IN_ONE_QUEUE = [case for case in QUEUED if case != "C17"]
# For each site: the verdicts that differ from the lab's, and for each skip the setting that it must name.
EXPECTED = {
    "shared": ({}, {"C24": "names a ResourceClaim"}),
    "blocking": ({}, dict.fromkeys(QUEUED, "blockAdmission")),
    "fair": ({}, {}),
    "cloud": ({}, {}),
    "locked": (
        {},
        dict.fromkeys(IN_ONE_QUEUE, "cluster.queues.training")
        | {"C24": "cluster.device_class", "C25": "kueue-manager-config"},
    ),
    "mesh": ({}, {}),
    "provisioning": (
        {},
        dict.fromkeys(IN_ONE_QUEUE, "cluster.queues.training")
        | {f"C{number}": "cluster.kueue.may_provision" for number in (*range(2, 8), 17, 22, 23, 24)},
    ),
    "minimal": (
        {"C25": "fail"},
        dict.fromkeys(NEED_TRAINJOBS, "trainer.kubeflow.org/trainjob") | {"C14": "lacks deployment"},
    ),
}
# Python runs this at start-up, so the command under test has no guard.
WITHOUT_ROUTING = """
from harness.kube.operators.kueue.routing import QueueRouting
QueueRouting.routed = lambda self, manifest, patient=True: manifest
"""


def told(ran):
    return "\n".join(
        f"{case['id']} {case['verdict']}: {case['reason']}" for case in ran.report["cases"] if case["reason"]
    )


@pytest.mark.full
def test_on_shared_the_smoke_profile_passes_and_only_the_guard_saves_the_bystanders(
    mlconform, lab, api, tmp_path
):
    (tmp_path / "sitecustomize.py").write_text(WITHOUT_ROUTING)
    with lab.site("shared"):
        with bystanders.watching(lab) as guarded:
            ran = mlconform("run", "--profile", "smoke", "-n", "4", target={})
        assert ran.code == 0, ran.output
        assert guarded == [], ran.output
        assert traces_of(api, ran.report["run_id"]) == []
        with bystanders.watching(lab) as unguarded:
            mlconform("run", "C2", target={}, env={"PYTHONPATH": str(tmp_path)})
    assert unguarded


@pytest.mark.full
@pytest.mark.parametrize("site", EXPECTED)
def test_each_site_gives_its_verdicts_and_keeps_its_bystanders(mlconform, lab, api, site):
    other_verdicts, skips = EXPECTED[site]
    with lab.site(site), bystanders.watching(lab) as disturbances:
        ran = mlconform("run", "C1-C25", "--target", "lab", "-n", "4")
        left = traces_of(api, ran.report["run_id"])
    assert ran.verdicts == AS_THE_LAB | other_verdicts | dict.fromkeys(skips, "skip"), told(ran)
    assert [case for case, setting in skips.items() if setting not in ran.case(case)["reason"]] == [], told(
        ran
    )
    assert disturbances == []
    assert left == []


@pytest.mark.full
def test_with_consent_queued_cases_run_under_block_admission_and_do_hold_others_up(mlconform, lab, lab_with):
    lab_with("torch")
    consent = {"cluster": {"kueue": {"may_block_admission": True}}}
    with lab.site("blocking"), bystanders.watching(lab) as disturbances:
        ran = mlconform("run", "C8-C21", "-n", "auto", target=consent)
    assert ran.verdicts == {case: AS_THE_LAB[case] for case in QUEUED} | {"C18": "skip"}, told(ran)
    assert disturbances


@pytest.mark.full
def test_on_blocking_c2_needs_no_queue_whichever_webhook_refuses_its_bad_job_first(mlconform, lab):
    with lab.site("blocking"):
        ran = mlconform("run", "C2", "--target", "lab", "--repeat", "3", "-n", "3")
    assert [case["verdict"] for case in ran.report["cases"]] == ["pass"] * 3, told(ran)
