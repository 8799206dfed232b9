"""`kill -9` at every step, and then `sweep`."""

import shutil
import subprocess
import time

import httpx
import psutil
import pytest

from harness.core import paths
from harness.core.cases.catalog import load_catalog
from harness.core.clients.storage import Bucket
from harness.core.ownership.ledger import Ledger
from harness.core.ownership.names import new_run_id
from harness.core.target import load_target
from harness.lab.cluster.api import kube_object
from harness.lab.faults.tools import admin, existing, path_to, until
from tests.kube.helpers import QUICK, run_id_of, traces_of

pytestmark = pytest.mark.lab
CATALOG = {spec.id: spec for spec in load_catalog([paths.CASES])}
# What shows a run dead without its ledger: a Lease where there is one, else the expiry in its names.
SHORT_LIVED = {
    "C12": {"cluster": {"lease": 2}},
    "C34": {"expiry": 0.001},
    "C40": {"expiry": 0.001},
    "C52": {"provider": {"lease": 2}},
}
SECTIONS = ("cluster", "hotload", "finetune", "provider")


def remains(lab, section, run_id):
    """What the platform itself still lists, read without the drivers' own listings."""
    target = load_target(lab.target_file)
    if section == "cluster":
        return traces_of(admin(lab), run_id)
    info = lab.started(section).info
    if section == "provider":
        found = [row["name"] for row in lab.control("provider", "meter") if row["running"]]
    else:
        routes = (
            ["v1alpha1/inference/gateways", "v1alpha1/inference/deployments"]
            if section == "hotload"
            else ["api/v1/rft/runs"]
        )
        headers = {"Authorization": f"Bearer {info.get('token') or info['key']}"}
        found = [
            httpx.get(f"{info['url']}/{route}", headers=headers, trust_env=False).raise_for_status().text
            for route in routes
        ]
    if section == "finetune":
        namespaces = [item["metadata"]["name"] for item in admin(lab).items("/api/v1/namespaces")]
        return [name for name in namespaces if name.startswith("run-")] + [
            text for text in found if run_id in text
        ]
    bucket = Bucket(target, getattr(target, section).storage)
    return [name for name in (*found, *bucket.keys(""), *map(str, bucket.open_uploads(""))) if run_id in name]


def kill_and_sweep(mlconform, lab, case_id, changes, steps, ledger):
    """Kills a run as it begins the last of these steps."""
    if ledger == "lost":
        changes = changes | {"timeouts": SHORT_LIVED[case_id]}
    running = mlconform.start("run", case_id, target=changes)
    run_id = run_id_of(running)
    for step in steps:
        running.until(step)
    running.process.kill()
    running.wait()

    def seems_live():
        lines = mlconform("sweep", target=changes).stdout.splitlines()
        return any(run_id in line and "its run is live" in line for line in lines)

    if ledger == "lost":
        shutil.rmtree(Ledger(run_id).folder, ignore_errors=True)
        until("its Lease to lapse", lambda: not seems_live())
    swept = mlconform("sweep", "--yes", target=changes)
    (section,) = CATALOG[case_id].sections
    assert swept.code == 0, f"Killed at {steps[-1]!r}:\n{swept.output}"
    assert remains(lab, section, run_id) == [], f"Killed at {steps[-1]!r}:\n{swept.output}"
    assert not Ledger(run_id).folder.exists()


def only(section):
    return {name: None for name in SECTIONS if name != section}


@pytest.mark.parametrize("ledger", [pytest.param("kept", marks=pytest.mark.full), "lost"])
def test_sweep_leaves_nothing_of_a_killed_c12(mlconform, lab, ledger):
    kill_and_sweep(mlconform, lab, "C12", only("cluster"), ["Inference reclaims its quota"], ledger)


@pytest.mark.full
def test_once_its_namespace_is_going_a_killed_run_leaves_nothing_even_unswept(mlconform, lab):
    api, running = admin(lab), mlconform.start("run", "C12", target=only("cluster"))
    run_id = run_id_of(running)
    running.until("Removing")
    until(
        "its deletion", lambda: "deletionTimestamp" in api.get(f"/api/v1/namespaces/mlc-{run_id}")["metadata"]
    )
    running.process.kill()
    running.wait()
    shutil.rmtree(Ledger(run_id).folder)
    until("its namespace to go", lambda: not api.get(f"/api/v1/namespaces/mlc-{run_id}"))
    assert traces_of(api, run_id) == []


@pytest.mark.full
@pytest.mark.parametrize("name", ["C12", "C34", "C40", "C52[runpod]", "C52[vast]"])
def test_sweep_leaves_nothing_after_a_kill_at_any_step(mlconform, lab, lab_with, name):
    case_id, _, variant = name.rstrip("]").partition("[")
    (section,) = CATALOG[case_id].sections
    lab_with(section)
    changes = only(section) | (
        {"provider": {"vast" if variant == "runpod" else "runpod": None}} if variant else {}
    )
    quick = changes | QUICK if section == "cluster" else changes
    whole = mlconform("run", case_id, target=quick).case(name)
    assert whole["verdict"] == "pass"
    steps = [step["name"] for step in whole["steps"]]
    for count in range(1, len(steps) + 1):
        kill_and_sweep(mlconform, lab, case_id, quick, steps[:count], "kept")
        kill_and_sweep(mlconform, lab, case_id, changes, steps[:count], "lost")


def test_sweep_spares_a_live_run_look_alikes_and_what_it_cannot_tell(mlconform, lab, tmp_path):
    def config_map(name, run_id, expires):
        made = kube_object("v1", "ConfigMap", name, "default")
        made["metadata"]["labels"] = {"mlconform.dev/run": run_id, "mlconform.dev/expires": str(int(expires))}
        return made

    expired, unsure, api = new_run_id(), new_run_id(), admin(lab)
    foreign = [
        kube_object("v1", "ConfigMap", f"mlc-{expired}-unlabelled", "default"),
        config_map("mlc-abcdefghi-wrong-check", "abcdefghi", 1),
        config_map("their-copy-of-ours", expired, 1),
    ]
    ours = [
        config_map(f"mlc-{expired}-old", expired, 1),
        config_map(f"mlc-{unsure}-new", unsure, time.time() + 3600),
    ]
    elsewhere = {"MLCONFORM_STATE": str(tmp_path / "another-machine")}
    with existing(lab, *foreign, *ours):
        running = mlconform.start("run", "C12", target=QUICK)
        live = run_id_of(running)
        running.until("Training is admitted")
        swept = mlconform("sweep", "--yes", target={}, env=elsewhere)
        assert running.wait().case("C12")["verdict"] == "pass"
        assert f"{live}  Lease mlc-{live}  (its run is live)" in swept.stdout
        assert [bool(api.get(path_to(obj))) for obj in ours] == [False, True]
        mlconform("sweep", "--yes", "--run", unsure, target={}, env=elsewhere)
        assert [bool(api.get(path_to(obj))) for obj in (*foreign, *ours)] == [True, True, True, False, False]


def test_kept_objects_are_warned_of_by_the_next_run_and_swept(mlconform, lab):
    kept = mlconform("run", "C5", "--keep", target=QUICK).report
    assert kept["kept"]
    assert traces_of(admin(lab), kept["run_id"])
    assert f"The dead run {kept['run_id']}" in mlconform("run", "C25", "--target", "lab").stdout
    assert mlconform("sweep", "--yes", "--target", "lab").code == 0
    assert traces_of(admin(lab), kept["run_id"]) == []


@pytest.mark.full
def test_the_parent_removes_a_killed_workers_objects_and_waits_for_a_slow_delete(mlconform, lab):
    api = admin(lab)
    slow = {"patches": {"ConfigMap": {"metadata": {"finalizers": ["test.mlconform.dev/slow"]}}}}
    running = mlconform.start("run", "C8", "-n", "2", target={"cluster": QUICK["cluster"] | slow})
    run_id = run_id_of(running)
    running.until("A job over quota gets no pod")
    for worker in psutil.Process(running.process.pid).children():
        worker.kill()
    maps = "/api/v1/namespaces/default/configmaps"
    (held,) = (
        f"{maps}/{obj['metadata']['name']}"
        for obj in api.items(maps, labelSelector=f"mlconform.dev/run={run_id}")
    )
    until("its deletion to begin", lambda: "deletionTimestamp" in api.get(held)["metadata"])
    # Longer than xdist gives a worker's finalizers.
    with pytest.raises(subprocess.TimeoutExpired):
        running.process.wait(7)
    api.send("PATCH", held, {"metadata": {"finalizers": None}})
    ran = running.wait()
    assert ran.code == 3, ran.output
    assert ran.case("C8")["reason_code"] == "worker_died", ran.output
    assert ran.report["leftovers"] == [], ran.output
    assert traces_of(api, run_id) == []


def test_a_retained_volume_is_reported_as_left_behind(mlconform, lab):
    api = admin(lab)
    running = mlconform.start("run", "C7", target=QUICK)
    running.until("One node's write shows")
    (volume,) = (
        f"/api/v1/persistentvolumes/{obj['metadata']['name']}"
        for obj in api.items("/api/v1/persistentvolumes")
    )
    api.send("PATCH", volume, {"spec": {"persistentVolumeReclaimPolicy": "Retain"}})
    ran = running.wait()
    api.send("DELETE", volume)
    assert ran.code == 3, ran.output
    assert ran.case("C7")["verdict"] == "pass", ran.output
    (leftover,) = ran.report["leftovers"]
    assert "is retained and now Released" in leftover["reason"]
    assert mlconform("sweep", "--yes", "--target", "lab").code == 0
