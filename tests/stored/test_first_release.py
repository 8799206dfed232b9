"""What users stored with commit c9169c6 still opens. The files beside this one are never edited."""

import json
import re
import shutil
from pathlib import Path

import pytest

from harness.core.ownership.ledger import Ledger
from harness.lab.cluster.api import kube_object
from harness.lab.faults.tools import admin
from tests.kube.helpers import traces_of

HERE = Path(__file__).parent
REPORT = HERE.parent / "report/data/format-1.json"


@pytest.mark.lab
def test_its_target_runs(mlconform, lab, tmp_path):
    shutil.copy(HERE / "targets/cluster.yaml", tmp_path)
    shutil.copy(lab.kubeconfig, tmp_path / "kubeconfig")
    ran = mlconform("run", "--profile", "gate", "--target", tmp_path / "cluster.yaml")
    assert (ran.code, ran.verdicts) == (0, {"C1": "skip", "C5": "pass"}), ran.output


def test_its_report_opens_whole(mlconform, tmp_path):
    assert mlconform("report", REPORT, "--out", tmp_path / "again").code == 0
    old, new = (json.loads(file.read_text()) for file in (REPORT, tmp_path / "again/report.json"))
    for before, after in zip(old["cases"], new["cases"], strict=True):
        assert {key: after[key] for key in before if key != "evidence"} == {
            key: before[key] for key in before if key != "evidence"
        }


@pytest.mark.lab
def test_its_ledger_is_swept(mlconform, lab):
    """The ledger is that of `run C12 --keep`, with the address of this lab."""
    api, text = admin(lab), (HERE / "ledger.jsonl").read_text()
    run_id = re.search(r'"run": "(\w+)"', text)[1]
    ledger = Ledger(run_id)
    ledger.folder.mkdir(parents=True)
    (ledger.folder / "entries.jsonl").write_text(re.sub(r"https://127.0.0.1:\d+", api.access.server, text))
    kinds = {item.kind: item for item in ledger.outstanding()}
    assert {"TrainJob", "ClusterQueue", "PersistentVolumeClaim", "Lease"} <= kinds.keys()
    for kind, version in {"ConfigMap": "v1", "ResourceFlavor": "kueue.x-k8s.io/v1beta1"}.items():
        left = kube_object(version, kind, kinds[kind].name)
        left["metadata"]["labels"] = {"mlconform.dev/run": run_id}
        api.send("POST", kinds[kind].ref["path"].rpartition("/")[0], left)
    ran = mlconform("sweep", "--yes", "--run", run_id, target={})
    assert (ran.code, traces_of(api, run_id), ledger.folder.exists()) == (0, [], False), ran.output
