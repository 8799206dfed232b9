"""C28's folder in the bucket, once its ConfigMap has gone."""

import shutil

import pytest

from harness.core.ownership.ledger import Ledger
from harness.core.ownership.names import new_run_id
from harness.core.target import Target
from harness.core.target.policy import Deadline
from harness.core.waiting import poll
from harness.kube.cleanup.bucket_folders import clear_bucket_folder, find_bucket_folders
from harness.lab.components.s3.part import connect, storage_section
from harness.lab.faults.tools import admin
from tests.kube.helpers import run_id_of


def test_it_is_found_by_its_name_and_look_alikes_are_spared(lab, lab_with, monkeypatch):
    lab_with("s3")
    s3, run_id = lab.started("s3"), new_run_id()
    for name, value in s3.env.items():
        monkeypatch.setenv(name, value)
    resume = {"storage": storage_section(s3.info, "orphans")}
    target = Target.model_validate({"cluster": {"context": "unused", "resume": resume}})
    client, bucket = connect(s3.info), s3.info["bucket"]
    theirs = ["mlc-notarunid-abcd-checkpoints", f"mlc-{run_id}-abcd-checkpoints-copy"]
    for folder in (f"mlc-{run_id}-abcd-checkpoints", *theirs):
        client.put_object(Bucket=bucket, Key=f"orphans/{folder}/slot-0/weights", Body=b"1")

    [found] = find_bucket_folders(target)

    assert found.owner.run_id == run_id
    assert found.owner.expires > found.entry.at, "it may be of a live run on another cluster"
    clear_bucket_folder(target, found.entry.name, found.entry.ref["folder"])
    left = client.list_objects_v2(Bucket=bucket, Prefix="orphans/")["Contents"]
    assert {one["Key"].split("/")[1] for one in left} == set(theirs)
    for one in left:
        client.delete_object(Bucket=bucket, Key=one["Key"])


@pytest.mark.lab
@pytest.mark.full
@pytest.mark.parametrize("ledger", ["kept", "lost"])
def test_sweep_removes_it_after_a_kill(mlconform, lab, lab_with, ledger):
    def keys():
        info = lab.started("s3").info
        return connect(info).list_objects_v2(Bucket=info["bucket"], Prefix="checkpoints/").get("Contents", [])

    lab_with("checkpoint_bucket")
    running = mlconform.start("run", "C28", target={})
    run_id = run_id_of(running)
    running.until("in the middle of an upload")
    running.process.kill()
    running.wait()
    dead = Ledger(run_id)
    [config_map] = [
        one for one in dead.outstanding() if one.kind == "ConfigMap" and "checkpoints" in one.name
    ]
    admin(lab).send("DELETE", config_map.ref["path"])
    if ledger == "lost":
        shutil.rmtree(dead.folder)
    assert keys()

    def sweep():  # with no ledger, the run counts as live until its Lease has lapsed
        return mlconform("sweep", "--yes", "--run", run_id, target={})

    swept = poll("the sweep", sweep, lambda ran: "its run is live" not in ran.stdout, Deadline("test", 300))
    assert swept.code == 0, swept.output
    assert keys() == []
