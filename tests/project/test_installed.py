"""The harness as users get it: from a wheel, from a git URL, and in a pod."""

import json
import shutil
import subprocess
import sys
import zipfile

import pytest
import yaml

from harness.core import paths
from harness.core.cases.catalog import load_catalog
from harness.lab.cluster.api import kube_object
from harness.lab.cluster.images import write_image
from harness.lab.faults.tools import admin, existing, path_to, python_image, until
from harness.lab.install.programs import conda_env
from tests.programs import provide

ROOT = paths.CASES.parent
pytestmark = pytest.mark.lab


def run(*command, **options):
    ended = subprocess.run([str(word) for word in command], capture_output=True, text=True, **options)
    assert ended.returncode == 0, ended.stdout + ended.stderr


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, ROOT)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def prefix(wheel, tmp_path_factory):
    """A Python of its own, which can also go into an image, with the wheel and its locked needs."""
    folder = tmp_path_factory.mktemp("installed") / "python"
    shutil.copytree(conda_env("python-with-pip", ["python=3.12", "pip"], print), folder, symlinks=True)
    run(folder / "bin/python", "-m", "pip", "install", "--no-deps", "-r", ROOT / "requirements.lock", wheel)
    return folder


def passes_from_an_empty_folder(prefix, folder, cases, *options):
    run(prefix / "bin/mlconform", "run", "--target", "lab", *cases, *options, "-n", "3", cwd=folder)
    (report,) = folder.glob("reports/*/report.json")
    results = json.loads(report.read_text())["cases"]
    assert {(one["id"].partition("[")[0], one["verdict"]) for one in results} == {(c, "pass") for c in cases}
    return results


def test_a_wheel_has_one_top_level_name_and_runs_anywhere(wheel, prefix, tmp_path):
    assert {
        name.partition("/")[0] for name in zipfile.ZipFile(wheel).namelist() if ".dist-info" not in name
    } == {"harness"}
    assert len(passes_from_an_empty_folder(prefix, tmp_path, ["C12", "C34", "C40"])) == 5  # C34 has three


def test_the_cronjobs_pod_runs_c12_with_its_service_account(prefix, lab, tmp_path):
    write_image(tmp_path / "harness.tar", "mlconform.local/harness:test", prefix=prefix)
    lab.control("cluster", "load_image", path=str(tmp_path / "harness.tar"))
    objects = [
        obj
        for name in ("role", "cronjob")
        for obj in yaml.safe_load_all((ROOT / f"deploy/{name}.yaml").read_text())
    ]
    kinds = {obj["kind"]: obj for obj in objects}
    target = yaml.safe_load(kinds["ConfigMap"]["data"]["target.yaml"])
    target["cluster"] |= {"storage_class": "lab-rwx", "images": {"python": python_image(lab)}}
    kinds["ConfigMap"]["data"]["target.yaml"] = yaml.safe_dump(target)
    kinds["PersistentVolumeClaim"]["spec"]["storageClassName"] = "lab-rwx"
    kinds["CronJob"]["spec"]["suspend"] = True
    spec = kinds["CronJob"]["spec"]["jobTemplate"]["spec"]
    spec["template"]["spec"]["containers"][0] |= {"image": "mlconform.local/harness:test", "args": ["C12"]}
    job, api = kube_object("batch/v1", "Job", "now", "mlconform", spec=spec), admin(lab)

    with existing(lab, *objects, job):
        until("the Job to end", lambda: api.get(path_to(job))["status"].get("conditions"), seconds=300)
        (pod,) = api.items("/api/v1/namespaces/mlconform/pods")
        log = api.text(f"/api/v1/namespaces/mlconform/pods/{pod['metadata']['name']}/log")
        volume = api.get(path_to(kinds["PersistentVolumeClaim"]))["spec"]["volumeName"]
        reports = list(
            lab.folder.joinpath(lab.started("cluster").info["volumes"], volume).glob("reports/*/report.json")
        )
        assert pod["status"]["phase"] == "Succeeded", log
        assert len(reports) == 1, log
        assert json.loads(reports[0].read_text())["cases"][0]["verdict"] == "pass"
    assert log.startswith("this-cluster: removed 0 of 0.")


@pytest.mark.full
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_runs_check_and_a_case_of_every_area(source, wheel, prefix, tmp_path, monkeypatch):
    provide("git")
    wanted = wheel if source == "wheel" else f"git+{ROOT.as_uri()}"
    run(prefix / "bin/python", "-m", "pip", "install", "--no-deps", "--force-reinstall", wanted)
    cases = ["C2", "C12", "C22", "C34", "C40", "C50", "C67", "C70", "C80"]
    catalog = load_catalog([paths.CASES])
    assert {spec.area for spec in catalog if spec.id in (*cases, "C87")} == {spec.area for spec in catalog}
    passes_from_an_empty_folder(prefix, tmp_path, cases)
    command = [
        prefix / "bin/mlconform",
        "check",
        shutil.copytree(ROOT / "examples/queues", tmp_path / "ours"),
    ]
    checked = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert checked.returncode == 1, checked.stdout + checked.stderr
    assert "Kueue says" in checked.stdout
    (racks := tmp_path / "racks").mkdir()
    monkeypatch.setenv("MLCONFORM_STATE", str(racks / "state"))  # that site needs a lab of six nodes
    passes_from_an_empty_folder(prefix, racks, ["C87"], "--site", "racks")
