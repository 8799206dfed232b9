"""The cases where a full fine-tune is a real pod."""

import json
import subprocess

import httpx
import pytest
import yaml

pytestmark = pytest.mark.lab

C40_STEPS = [
    "A full fine-tune is accepted with no cluster id",
    "It has the kind of a dedicated full fine-tune",
    "It runs",
    "Its namespace and Helm release are present while it is live",
    "After a delete it reads as gone",
    "Its namespace and Helm release are gone too",
]


@pytest.fixture
def kubectl(lab, lab_with):
    lab_with("finetune")
    info = lab.started("cluster").info
    command = [info["kubectl"], "--kubeconfig", info["kubeconfig"]]
    return lambda *words: (
        subprocess.run([*command, *words], check=True, capture_output=True, text=True).stdout
    )


@pytest.fixture
def remains(lab, kubectl):
    """Gives a function that lists every run, namespace and release of the stand-in."""
    info = lab.started("finetune").info

    def remains():
        headers = {"Authorization": f"Bearer {info['key']}"}
        runs = httpx.get(f"{info['url']}/api/v1/rft/runs", headers=headers, trust_env=False).json()["runs"]
        objects = kubectl("get", "namespaces,secrets", "-n", "finetune-system", "-o", "name").split()
        return {run["id"] for run in runs} | {
            name for name in objects if "run-r" in name or "train-r" in name
        }

    return remains


def test_the_api_cases_check_everything_and_leave_nothing(mlconform, remains):
    before = remains()
    ran = mlconform("run", "C40-C44", "--strict", target={})
    assert ran.code == 0, ran.output
    seen = ran.case("C40")["metrics"]
    assert seen["namespace_while_live"] == "present"
    assert seen["namespace_after_delete"] == "absent"
    assert seen["release_while_live"] == "present"
    assert seen["release_after_delete"] == "absent"
    assert [step["name"] for step in ran.case("C40")["steps"]] == C40_STEPS
    assert remains() <= before


def test_a_wrong_namespace_name_is_an_error_and_not_a_pass(mlconform, kubectl):
    changes = {
        "finetune": {"backing_cluster": {"namespace": "job-{run_id}"}},
        "timeouts": {"finetune": {"mirror": 1}},
    }
    result = mlconform("run", "C40", target=changes).case("C40")
    assert result["verdict"] == "error"
    assert "finetune.backing_cluster" in result["reason"]


@pytest.mark.full
def test_a_viewer_who_may_not_read_secrets_checks_the_rest(mlconform, lab, kubectl, tmp_path):
    config = yaml.safe_load(lab.kubeconfig.read_text())
    config["users"][0]["user"]["as"] = "finetune-viewer"
    (tmp_path / "viewer").write_text(json.dumps(config))
    kinds = "--resource=namespaces,pods,pods/log,configmaps"
    kubectl("create", "clusterrole", "finetune-viewer", "--verb=get,list", kinds)
    kubectl(
        "create",
        "clusterrolebinding",
        "finetune-viewer",
        "--clusterrole=finetune-viewer",
        "--user=finetune-viewer",
    )
    try:
        changes = {"finetune": {"backing_cluster": {"kubeconfig": str(tmp_path / "viewer")}}}
        ran = mlconform("run", "C40", "C44", target=changes)
    finally:
        kubectl("delete", "clusterrole,clusterrolebinding", "finetune-viewer")
    assert [(case["verdict"], len(case["not_checked"])) for case in ran.report["cases"]] == [("pass", 1)] * 2
    assert ran.case("C40")["metrics"]["namespace_after_delete"] == "absent"
