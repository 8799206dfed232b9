"""C80 to C82 and C84: their figures, their pictures, their kinds, and the sites."""

import json
import re

import pytest

from harness.lab.faults.tools import admin, kueue_configured
from harness.lab.sites import bystanders
from tests.kube.helpers import QUICK, traces_of
from tests.recovery.own_jobs import MANUAL

pytestmark = pytest.mark.lab
CASES = ["C80", "C81", "C82", "C84"]
# For each site, the cases that skip, with the words that must be in their reason.
SKIPS = {
    "shared": {},
    "blocking": {"C84": "blockAdmission"},
    "fair": {},
    "cloud": {},
    "locked": dict.fromkeys(CASES, "cluster.accelerator.may_hold"),
    "mesh": {},
    "volcano": {},
    "provisioning": dict.fromkeys(CASES[:3], "cluster.kueue.may_provision")
    | {"C84": "cluster.queues.training"},
    "minimal": {"C84": "trainer.kubeflow.org/trainjob"},
}


def payloads_own_events(ran, case):
    """By rank and by start."""
    text = (ran.out / "evidence" / case / "training-ranks.txt").read_text()
    parts = re.findall(r"# rank (\d), start (\d).*\n((?:[^#].*\n)*)", text)
    return {
        (int(rank), int(start)): [json.loads(line) for line in re.findall("MLCONFORM (.*)", log)]
        for rank, start, log in parts
    }


def times_of(events, kind):
    return [event["at"] for event in events if event["event"] == kind]


@pytest.mark.parametrize(
    "case", ["C80", pytest.param("C81", marks=pytest.mark.full), pytest.param("C82", marks=pytest.mark.full)]
)
def test_the_figures_agree_with_the_payloads_own_clock(mlconform, case):
    ran = mlconform("run", case, target=QUICK)
    assert ran.verdicts == {case: "pass"}, ran.output
    metrics, events = ran.case(case)["metrics"], payloads_own_events(ran, case)
    interrupted = times_of(events[1, 1], "trained")[-1]
    noticed = [*times_of(events[0, 1], "gave_up"), *times_of(events[0, 1], "stopped")][0]
    back = max(times_of(events[rank, 2], "trained")[0] for rank in (0, 1))
    reached = max(
        event["step"] for rank in (0, 1) for event in events[rank, 1] if event["event"] == "trained"
    )
    assert metrics["time_to_notice"] == pytest.approx(noticed - interrupted, abs=1)
    assert metrics["time_to_resume"] == pytest.approx(back - interrupted, abs=1)
    assert metrics["steps_lost"] == reached - events[0, 2][0]["step"]
    for rank in ("rank 0", "rank 1"):
        assert [event["kind"] for event in ran.case(case)["events"] if event["lane"] == rank] == [
            "begin",
            "end",
            "begin",
        ]
    assert "This is a projection, for a job of 1,024 accelerators" in (ran.out / "summary.md").read_text()


@pytest.mark.full
@pytest.mark.parametrize(
    ("kind", "operator"), [("jobset", "trainer"), ("pytorchjob", "training-operator"), ("rayjob", "kuberay")]
)
def test_each_kind_recovers_with_its_recommended_settings(mlconform, lab, lab_with, kind, operator):
    lab_with(operator)
    ids = [f"{case}[{kind}]" for case in CASES]
    with kueue_configured(lab, {"waitForPodsReady": {"timeout": "5m"}}):
        ran = mlconform("run", *ids, "-n", "2" if kind == "rayjob" else "4", target=QUICK)
    assert ran.verdicts == dict.fromkeys(ids, "pass"), ran.output
    gaps = [gap["check"] for gap in ran.case(f"C82[{kind}]")["not_checked"]]
    assert gaps == ["That the eviction costs no retry"] * (kind != "jobset")
    assert traces_of(admin(lab), ran.report["run_id"]) == []


@pytest.mark.full
@pytest.mark.parametrize("site", SKIPS)
def test_each_site_keeps_its_bystanders(mlconform, lab, site):
    with lab.site(site), bystanders.watching(lab) as disturbances:
        ran = mlconform("run", *CASES, "--target", "lab", "-n", "4")
        left = traces_of(admin(lab), ran.report["run_id"])
    assert disturbances == []
    assert left == []
    assert ran.verdicts == dict.fromkeys(CASES, "pass") | dict.fromkeys(SKIPS[site], "skip"), ran.output
    assert [case for case, words in SKIPS[site].items() if words not in ran.case(case)["reason"]] == [], (
        ran.output
    )


@pytest.mark.full
def test_the_case_in_the_manual_passes(mlconform, tmp_path):
    (file := tmp_path / "own/cases/acme/test_acme2.py").parent.mkdir(parents=True)
    file.write_text(re.search(r"```python\n(.*?)```", MANUAL, re.DOTALL)[1])
    ran = mlconform("run", "ACME2", target=QUICK | {"extensions": str(tmp_path / "own")})
    assert ran.verdicts == {"ACME2": "pass"}, ran.output
    assert ran.case("ACME2")["warnings"] == []


OWN_CASES = """
from harness.core import case, expect
from harness.kube import Program, Recipe

@case("ACME3", title="A job of one rank")
def test_one_rank(jobs, interruptions, volume):
    job = jobs.submit(Recipe(volume), retries=1)
    first = job.wait_saving()
    interruptions.kill(job.wait_running())
    first.wait_gone()
    interruptions.evict(second := job.wait_running())
    second.wait_gone()
    expect("It resumed", job.wait_running().wait_resumed().step > 0, True)

@case("ACME4", title="A node without consent")
def test_cordon(pods, interruptions):
    getattr(interruptions, "cordon")(pods.start("held", Program()).node)
"""


@pytest.mark.full
def test_a_users_case_interrupts_an_ordinary_job_and_no_node_without_consent(mlconform, tmp_path):
    (file := tmp_path / "own/cases/acme/test_own.py").parent.mkdir(parents=True)
    file.write_text(OWN_CASES)
    ran = mlconform("run", "acme", "-n", "2", target=QUICK | {"extensions": str(tmp_path / "own")})
    assert ran.verdicts == {"ACME3": "pass", "ACME4": "skip"}, ran.output
    assert "cluster.recovery.nodes" in ran.case("ACME4")["reason"]
