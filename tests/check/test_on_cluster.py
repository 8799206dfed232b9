"""C25 to C29 on the lab's cluster."""

import sys

import pytest

from harness.kube.labels import RUN_LABEL
from harness.lab.components.s3.part import connect
from harness.lab.faults.tools import admin
from harness.lab.sites import SITES, bystanders, nodes_of

pytestmark = pytest.mark.lab
KUEUE = "/apis/kueue.x-k8s.io/v1beta2"


def ours(lab):
    kinds = ("workloads", "localqueues", "clusterqueues", "cohorts", "resourceflavors")
    return [
        one["metadata"]["name"]
        for kind in kinds
        for one in admin(lab).items(f"{KUEUE}/{kind}", labelSelector=RUN_LABEL)
    ]


def test_a_pass_says_what_it_read_and_what_it_could_not(mlconform):
    ran = mlconform("run", "C25", "C26", target={"cluster": {"autoscaled": True}})
    audit, replay = ran.case("C25"), ran.case("C26")
    assert ran.verdicts == {"C25": "pass", "C26": "pass"}, ran.output
    assert audit["metrics"]["queues_read"] == "inference and training"
    assert audit["metrics"]["services_read"] == "production/ranker"
    assert [gap["check"] for gap in audit["not_checked"]] == ["Whether the quota fits the nodes"]
    inference, training = replay["data"]["queue_shares"]["queues"]
    assert inference["quota"][2]["guaranteed"] == "3"
    assert inference["quota"][2]["borrows"] == "0"
    assert training["quota"][2]["guaranteed"] == "2"
    assert training["quota"][2]["borrows"] == "3"
    assert training["preempted_by"] == [{"queue": "inference", "policy": "Any", "observed": True}]
    assert "Cohort production" in (ran.out / "report.html").read_text()


@pytest.mark.full
@pytest.mark.parametrize("site", [site for site in SITES if not nodes_of(site) and site != "volcano"])
def test_the_replay_disturbs_nobody_and_makes_no_pod(mlconform, lab, site):
    def pods_made():
        events = admin(lab).items("/api/v1/events", fieldSelector="involvedObject.kind=Pod")
        return {
            one["involvedObject"]["name"]
            for one in events
            if one["involvedObject"]["name"].startswith("mlc-")
        }

    with lab.site(site), bystanders.watching(lab) as disturbances:
        before = pods_made()
        consent = {"cluster": {"kueue": {"may_block_admission": True}}}
        ran = mlconform("run", "C26", target=consent)
        assert pods_made() <= before
    skips = site in ("blocking", "locked", "provisioning")  # the last two keep the run in one lent queue
    assert ran.verdicts == {"C26": "skip" if skips else "pass"}, ran.output
    assert disturbances == []
    assert ours(lab) == []


@pytest.mark.full
@pytest.mark.parametrize("kind", ["resourceflavors", "localqueues", "workloads"])
def test_a_killed_replay_leaves_nothing_after_a_sweep(mlconform, lab, kind):
    running = mlconform.start("run", "C26", target={})
    with admin(lab).stream(f"{KUEUE}/{kind}", 120, watch="true", labelSelector=RUN_LABEL) as changes:
        changes.readline()
        running.process.kill()
    running.wait()
    assert ours(lab)
    assert mlconform("sweep", "--yes", target={}).code == 0
    assert ours(lab) == []


@pytest.mark.full
def test_a_killed_run_leaves_no_checkpoint_in_the_bucket_after_a_sweep(mlconform, lab, lab_with):
    def keys():
        info = lab.started("s3").info
        return connect(info).list_objects_v2(Bucket=info["bucket"], Prefix="checkpoints/").get("Contents", [])

    lab_with("checkpoint_bucket")
    running = mlconform.start("run", "C28", target={})
    running.until("in the middle of an upload")
    running.process.kill()
    running.wait()
    assert keys()
    assert mlconform("sweep", "--yes", target={}).code == 0
    assert keys() == []


@pytest.mark.full
def test_an_upgrade_that_changes_no_version_is_an_error(mlconform, tmp_path):
    command = [
        sys.executable,
        "-c",
        "import sys; open(sys.argv[1], 'a').write('ran')",
        str(tmp_path / "mark"),
    ]
    target = {"cluster": {"upgrade": {"command": command}}}
    for printing in ("doctor", "preview"):
        assert str(tmp_path / "mark") in "".join(mlconform(printing, "C29", target=target).output.split())
    ran = mlconform("run", "C29", target=target)
    assert ran.verdicts == {"C29": "error"}, ran.output
    assert (tmp_path / "mark").read_text() == "ran"
    assert "changed no version" in ran.case("C29")["reason"]
