import json
import signal
import subprocess
import sys

import pytest
import yaml

from harness.core import paths
from harness.lab import Lab
from harness.lab.cluster.api import kube_object
from harness.lab.faults.registry import find_fault
from harness.lab.faults.tools import admin, existing, until
from harness.lab.selfcheck import try_fault
from tests.front import closed_port
from tests.kube.helpers import QUICK, run_id_of, traces_of, user_with, write_kubeconfig

pytestmark = pytest.mark.lab


def test_it_passes_on_evidence_and_leaves_nothing(mlconform, api):
    ran = mlconform("run", "c12")
    case = ran.case("C12")
    seen = case["metrics"]
    assert ran.code == 0, ran.output
    assert case["verdict"] == "pass", ran.output
    assert any("Preempted=True (InCohortReclamation)" in event["text"] for event in case["events"])
    assert 0 < seen["checkpoint_step"] == seen["resume_step"] == seen["stopped_step"] - seen["steps_lost"]
    assert seen["digest"] == seen["uninterrupted_digest"]
    assert ran.stdout.count("this is the local lab") == 2
    assert (ran.out / "evidence/C12/observed.txt").read_text().count("for training to be preempted") == 1
    assert traces_of(api, ran.report["run_id"]) == []


# `selfcheck` tries every fault. These end it before, at and after the preemption.
@pytest.mark.full
@pytest.mark.parametrize("name", ["reclaim-off", "volume-wiped", "optimizer-not-restored"])
def test_a_failure_leaves_its_evidence_and_nothing_in_the_cluster(lab, api, tmp_path, name):
    trial = try_fault(lab, find_fault("C12", name), tmp_path)
    assert trial.outcome == "caught", trial.detail
    assert traces_of(api, json.loads((tmp_path / "report.json").read_text())["run_id"]) == []
    assert (tmp_path / "evidence/C12/submitted.yaml").exists()


@pytest.mark.full
def test_plain_pytest_in_parallel_gives_the_same_verdict(lab, tmp_path):
    options = [
        "--target",
        lab.target_file,
        "-k",
        "C12",
        "-n",
        "2",
        "--repeat",
        "2",
        "--mlconform-out",
        tmp_path,
    ]
    ended = subprocess.run(
        [sys.executable, "-m", "pytest", "cases/", *options], cwd=paths.CASES.parent, capture_output=True
    )
    cases = json.loads((tmp_path / "report.json").read_text())["cases"]
    assert [(case["id"], case["repeat"], case["verdict"]) for case in cases] == [
        ("C12", 1, "pass"),
        ("C12", 2, "pass"),
    ]
    assert ended.returncode == 0


@pytest.mark.parametrize("number", [signal.SIGINT, pytest.param(signal.SIGTERM, marks=pytest.mark.full)])
def test_an_interruption_removes_everything(mlconform, api, number):
    running = mlconform.start("run", "C12", "--target", "lab")
    run_id = run_id_of(running)
    running.until("Inference reclaims its quota")
    running.process.send_signal(number)
    ran = running.wait()
    assert ran.code == 128 + number, ran.output
    assert ran.case("C12")["verdict"] == "error", ran.output
    assert ran.report["leftovers"] == []
    assert traces_of(api, run_id) == []


def test_a_rejected_manifest_is_told_in_the_servers_words(mlconform):
    ran = mlconform(
        "run",
        "C12",
        target={"cluster": QUICK["cluster"] | {"patches": {"ClusterQueue": {"spec": {"cohortNmae": "x"}}}}},
    )
    assert ran.code == 1, ran.output
    assert ran.case("C12")["verdict"] == "fail", ran.output
    assert 'unknown field "spec.cohortNmae"' in ran.case("C12")["reason"]


def test_an_image_that_cannot_be_pulled_ends_the_wait(mlconform):
    # The registry is the node's own loopback, inside the lab's network, where nothing listens.
    changes = {
        "cluster": QUICK["cluster"] | {"images": {"python": "127.0.0.1:9/absent:1"}, "pull_attempts": 1},
        "timeouts": {"cluster": {"start": "1h"}},
    }
    case = mlconform("run", "C12", target=changes).case("C12")
    assert case["verdict"] == "fail"
    assert "ImagePull" in case["reason"]
    assert "127.0.0.1:9/absent:1" in case["reason"]


@pytest.mark.full
def test_a_pod_that_admission_refuses_ends_the_wait(mlconform):
    as_root = {"Pod": {"spec": {"securityContext": {"runAsNonRoot": False}}}}
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    case = mlconform("run", "C2", target={"cluster": {"patches": as_root, "namespace_labels": labels}}).case(
        "C2"
    )
    assert case["verdict"] == "fail", case["reason"]
    assert "violates PodSecurity" in case["reason"]


def test_a_403_is_an_error(mlconform, lab, tmp_path):
    with user_with(lab, []) as token:
        ran = mlconform(
            "run",
            "C12",
            target={"cluster": write_kubeconfig(lab, tmp_path / "config", user={"token": token})},
        )
    assert ran.code == 3, ran.output
    assert ran.case("C12")["verdict"] == "error", ran.output
    assert "forbidden" in ran.case("C12")["reason"]


def test_an_unreachable_server_is_an_error(mlconform, lab, tmp_path):
    with closed_port() as port:
        cluster = write_kubeconfig(lab, tmp_path / "config", {"server": f"https://127.0.0.1:{port}"})
        ran = mlconform("run", "C12", target={"cluster": cluster})
    assert ran.code == 3, ran.output
    assert ran.case("C12")["verdict"] == "error", ran.output
    assert "Connection refused" in ran.case("C12")["reason"]


def test_a_controller_that_is_installed_but_dead_fails(mlconform, lab):
    labels = {"app.kubernetes.io/name": "kueue"}
    pod = {
        "metadata": {"labels": labels},
        "spec": {"containers": [{"name": "manager", "image": "kueue:v0.15.2"}]},
    }
    spec = {"replicas": 0, "selector": {"matchLabels": labels}, "template": pod}
    dead = kube_object("apps/v1", "Deployment", "kueue-controller-manager", "kueue-system", spec=spec)
    dead["metadata"]["labels"] = labels
    with existing(lab, dead):
        ran = mlconform("run", "C12", "--target", "lab")
    assert ran.code == 1, ran.output
    assert "installed but dead" in ran.case("C12")["reason"]
    assert (
        "Kueue 0.15.2 writes a TrainJob's podTemplateOverrides, but Trainer 2.2.1 has runtimePatches"
        in ran.stdout
    )


@pytest.mark.full
def test_without_kueues_crds_it_skips(mlconform, tmp_path_factory):
    own = Lab(tmp_path_factory.mktemp("bare"))
    with own.use(["cluster"]) as target:
        api, crds = admin(own), "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
        for plural in (
            "localqueues",
            "clusterqueues",
            "resourceflavors",
        ):  # while Kueue can still let them go
            api.send("DELETE", f"{crds}/{plural}.kueue.x-k8s.io")
            until("the CRD to go", lambda plural=plural: not api.get(f"{crds}/{plural}.kueue.x-k8s.io"))
        for resource in api.get("/apis/kueue.x-k8s.io/v1beta2")["resources"]:
            if "/" not in resource["name"] and api.get(path := f"{crds}/{resource['name']}.kueue.x-k8s.io"):
                api.send("DELETE", path)
        until("Kueue's API to go", lambda: "kueue" not in yaml.safe_dump(api.get("/apis")))
        lenient, strict = (
            mlconform("run", "C12", "--target", target, *flags) for flags in ([], ["--strict"])
        )
    assert lenient.code == 0, lenient.output
    assert lenient.case("C12")["verdict"] == "skip", lenient.output
    assert lenient.case("C12")["reason_code"] == "absent"
    assert "no ClusterQueue in kueue.x-k8s.io. Install Kueue." in lenient.stdout
    assert strict.code == 1
