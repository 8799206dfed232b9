"""C14, C23 and C86 on each serving kind."""

import json

import pytest
import yaml

from harness.lab.components.kueue.configuration import without_integrations
from harness.lab.faults.tools import admin, kueue_configured, until
from tests.kube.helpers import QUICK, run_id_of, traces_of, user_with, write_kubeconfig

KINDS = ["inferenceservice", "deployment", "leaderworkerset"]
NEW_KINDS = KINDS[1:]
LWS_INTEGRATION = "leaderworkerset.x-k8s.io/leaderworkerset"


def on_kinds(*kinds, **cluster):
    return {"cluster": QUICK["cluster"] | {"serving_kinds": list(kinds)} | cluster}


@pytest.fixture
def api(lab, lab_with):
    """Of a lab that has the LeaderWorkerSet controller, which only the slow tests may build."""
    lab_with("cluster", "lws")
    return admin(lab)


def test_each_variant_needs_only_its_own_operator(mlconform):
    rows = json.loads(mlconform("list", "C22", *(f"C23[{kind}]" for kind in KINDS), "--json").stdout)
    assert {row["id"]: {"kserve", "lws"} & set(row["needs"]) for row in rows} == {
        "C22": {"kserve"},
        "C23": {"kserve"},
        "C23[deployment]": set(),
        "C23[leaderworkerset]": {"lws"},
    }


@pytest.mark.lab
def test_a_deployment_reclaims_quota_from_a_plain_job(mlconform, lab):
    ran = mlconform("run", "C14", target=on_kinds("deployment", job_kinds=["job"]))
    assert ran.verdicts == {"C14[deployment]": "pass"}, ran.output
    assert "Scenarios by kinds" in (ran.out / "summary.md").read_text()
    assert traces_of(admin(lab), ran.report["run_id"]) == []


@pytest.mark.lab
@pytest.mark.full
def test_every_kind_passes_with_the_role_that_doctor_prints(mlconform, lab, api, tmp_path):
    target = on_kinds(*NEW_KINDS)
    roles = list(yaml.safe_load_all(mlconform("doctor", "--rbac", "C14", "C23", target=target).stdout))
    assert "serving.kserve.io" not in json.dumps(roles)
    with user_with(lab, roles) as token:
        target["cluster"] |= write_kubeconfig(lab, tmp_path / "config", user={"token": token})
        ran = mlconform("run", "C14", "C23", "-n", "4", "--strict", target=target)
    ids = [f"{case}[{kind}]" for case in ("C14", "C23") for kind in NEW_KINDS]
    assert ran.verdicts == dict.fromkeys(ids, "pass"), ran.output
    assert ran.code == 0
    assert "quota" in ran.case("C14[leaderworkerset]")["metrics"]["held_back_because"]
    assert traces_of(api, ran.report["run_id"]) == []


@pytest.mark.lab
@pytest.mark.full
def test_init_lists_the_kinds_and_doctor_names_a_missing_integration(mlconform, lab, api):
    context = yaml.safe_load(lab.kubeconfig.read_text())["contexts"][0]["name"]
    with kueue_configured(lab, without_integrations(LWS_INTEGRATION)):
        draft = mlconform("init", "--context", context, "--kubeconfig", lab.kubeconfig, "--out", "-").stdout
        doctor = json.loads(mlconform("doctor", "C14", "--json", target=on_kinds(*KINDS)).stdout)
    assert yaml.safe_load(draft)["cluster"]["serving_kinds"] == KINDS
    assert [case["would"] for case in doctor["cases"]] == ["run", "run", "skip"]
    assert LWS_INTEGRATION in doctor["cases"][2]["reason"]


@pytest.mark.lab
@pytest.mark.full
def test_preview_shows_all_that_each_kind_submits(mlconform, api):
    target = on_kinds(*KINDS)
    previewed = mlconform("preview", "C14", "C23", "--server", target=target)
    assert previewed.code == 0, previewed.stderr
    rows = json.loads(mlconform("list", "C14", "C23", "--json", target=target).stdout)
    for row, text in zip(rows, ("\n" + previewed.stdout).split("\n# C")[1:], strict=True):
        made = {obj["kind"] for obj in yaml.safe_load_all(text.partition("\n")[2])}
        declared = {words.split()[0] for words in row["creates"]}
        assert made - {"Namespace", "Lease", "PriorityClass"} == declared, row["id"]


@pytest.mark.lab
@pytest.mark.full
@pytest.mark.parametrize("kind", NEW_KINDS)
def test_a_dead_runners_service_frees_its_accelerator_and_sweep_removes_the_rest(mlconform, api, kind):
    def predictors():
        pods = api.items("/api/v1/pods", labelSelector=f"mlconform.dev/run={run_id}")
        return [pod for pod in pods if "-predictor" in pod["metadata"]["name"]]

    running = mlconform.start("run", "C14", target=on_kinds(kind) | {"timeouts": {"expiry": 45}})
    run_id = run_id_of(running)
    running.until("It answers")
    running.process.kill()
    assert "nvidia.com/gpu" in json.dumps(predictors())
    until("the service's pods to go", lambda: not predictors(), 150)
    assert mlconform("sweep", "--yes", "--run", run_id, "--target", "lab").code == 0
    assert traces_of(api, run_id) == []


@pytest.mark.lab
@pytest.mark.full
@pytest.mark.long
@pytest.mark.parametrize(
    "variant", [f"{case}[{kind}]" for case in ("C14", "C23", "C86") for kind in NEW_KINDS]
)
def test_every_fault_is_caught(mlconform, api, variant):
    ran = mlconform("selfcheck", variant, "--json")
    trials = json.loads(ran.stdout)
    assert [trial for trial in trials if trial["outcome"] not in ("passed", "caught", "exempt")] == []
    assert sum(trial["outcome"] == "caught" for trial in trials) >= (4 if "C86" in variant else 5)
    assert ran.code == 0, ran.output
