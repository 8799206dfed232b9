"""What users stored with each release still opens, whole."""

import json
import re
import shutil

import pytest

from harness.core.ownership.ledger import Ledger
from harness.core.support.nested import dig, leaves
from harness.lab.cluster.api import kube_object
from harness.lab.faults.tools import admin
from tests.kube.helpers import traces_of
from tests.stored.releases import FIRST, SECOND


def lost(old, new):
    """The values of the first JSON file that the second does not have in the same place."""
    before, after = (json.loads(file.read_text()) for file in (old, new))
    return {key: value for key, value in leaves(before) if dig(after, *key) != value}


def target_on(lab, release, folder):
    shutil.copy(lab.kubeconfig, folder / "kubeconfig")
    (folder / "target.yaml").write_text((release / "target.yaml").read_text().replace("/home/user/", ""))
    return folder / "target.yaml"


@pytest.mark.lab
def test_a_target_that_was_written_by_hand_runs(mlconform, lab, tmp_path):
    ran = mlconform("run", "--profile", "gate", "--target", target_on(lab, FIRST, tmp_path))
    assert ran.code == 0, ran.output
    assert ran.verdicts == {"C1": "skip", "C5": "pass"}


@pytest.mark.lab
def test_doctor_accepts_the_target_that_init_wrote(mlconform, lab, tmp_path):
    ran = mlconform("doctor", "C12", "--json", "--target", target_on(lab, SECOND, tmp_path))
    assert ran.code == 0, ran.output
    assert [case["would"] for case in json.loads(ran.stdout)["cases"]] == ["run"]


@pytest.mark.parametrize(
    "run", [FIRST, SECOND, SECOND / "signed", SECOND / "check"], ids=lambda run: run.name
)
def test_a_report_loses_nothing(mlconform, tmp_path, run):
    ran = mlconform("report", run / "report.json", "--out", tmp_path / "again")
    assert ran.code == 0, ran.output
    changed = lost(run / "report.json", ran.out / "report.json")
    # A copy names the run that it came from, and the requirements are judged anew.
    assert {
        key: value for key, value in changed.items() if key[0] not in ("merged_from", "requirements")
    } == {}


def test_compare_reads_both_releases_together(mlconform):
    ran = mlconform("compare", FIRST / "report.json", SECOND / "report.json", "--json")
    (trend,) = (case for case in json.loads(ran.stdout)["trend"] if case["id"] == "C12")
    assert trend["verdicts"] == ["pass", "pass"]
    assert trend["metrics"]["time_to_resume"][1] == pytest.approx(1.75, abs=0.01)


def test_a_signed_folder_verifies(mlconform):
    ran = mlconform("verify", SECOND / "signed", "--key", SECOND / "signer.pub")
    assert ran.code == 0, ran.output
    assert "All 7 files" in ran.stdout


def test_a_check_is_compared_with_todays_and_its_json_keeps_every_key(mlconform, tmp_path):
    queues = SECOND.parents[2] / "examples" / "queues"
    shutil.copytree(queues, tmp_path / "queues")
    today = mlconform("check", "--static", "queues", "--inference", "inference", "--out", tmp_path / "today")
    assert today.code == 1, today.output
    old, new = (json.loads((folder / "check.json").read_text()) for folder in (SECOND / "check", today.out))
    assert dict(leaves(old)).keys() - dict(leaves(new)).keys() == set()

    ran = mlconform("compare", SECOND / "check", today.out)
    assert ran.code == 0, ran.output
    assert "Nothing changed" in ran.stdout


@pytest.mark.lab
@pytest.mark.parametrize("release", [FIRST, SECOND], ids=lambda release: release.name)
def test_a_ledger_is_swept(mlconform, lab, release):
    """The ledger is that of `run C12 --keep`, with the address of this lab."""
    api, text = admin(lab), (release / "ledger.jsonl").read_text()
    run_id = re.search(r'"run": "(\w+)"', text)[1]
    ledger = Ledger(run_id)
    ledger.folder.mkdir(parents=True)
    (ledger.folder / "entries.jsonl").write_text(re.sub(r"https://127.0.0.1:\d+", api.access.server, text))
    entries = {entry.kind: entry for entry in ledger.outstanding()}
    assert {"TrainJob", "ClusterQueue", "PersistentVolumeClaim", "Lease"} <= entries.keys()
    for kind in ("Namespace", "ConfigMap", "ResourceFlavor"):
        if entry := entries.get(kind):
            version = re.match(r"/apis?/((?:[\w.-]+/)?v\d\w*)/", entry.ref["path"])[1]
            left = kube_object(version, kind, entry.name)
            left["metadata"]["labels"] = {"mlconform.dev/run": run_id}
            api.send("POST", entry.ref["path"].rpartition("/")[0], left)
    ran = mlconform("sweep", "--yes", "--run", run_id, target={})
    assert ran.code == 0, ran.output
    assert traces_of(api, run_id) == []
    assert not ledger.folder.exists()
