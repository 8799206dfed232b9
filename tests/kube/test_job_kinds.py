"""The same scenarios on Jobs and JobSets, on a plugin's kind, and where Kueue does not manage a kind."""

import json
import re
import subprocess
import sys

import pytest
import yaml

from harness.core import paths
from harness.lab import Lab
from harness.lab.components.kueue.configuration import without_integrations
from harness.lab.faults.tools import existing, kueue_configured
from tests.kube.helpers import QUICK, traces_of
from tests.kube.test_blame import LENT, their_queue

KINDS = ["trainjob", "job", "jobset"]
SCENARIOS = ["C2", "C3", "C4", "C6", "C8", "C9", "C10", "C11", "C12", "C13", "C15", "C18", "C27"]


def on_kinds(*kinds, **cluster):
    return {"cluster": QUICK["cluster"] | {"job_kinds": list(kinds)} | cluster}


@pytest.fixture
def with_plugin(tmp_path):
    """The variables under which the manual's one file is an installed package."""
    manual = (paths.CASES.parent / "docs/extending/add-a-job-kind.md").read_text()
    info = tmp_path / "site/mlconform_led-1.dist-info"
    info.mkdir(parents=True)
    (info.parent / "mlconform_led.py").write_text(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1])
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: mlconform-led\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[mlconform.job_kinds]\nled = mlconform_led:Led\n")
    return {"PYTHONPATH": str(info.parent)}


@pytest.mark.lab
def test_jobs_jobsets_and_a_plugins_kind_resume_bit_exact(mlconform, api, with_plugin):
    named = ("C12", "C12[led]", "C3", "C4[jobset]")
    ran = mlconform("run", *named, "-n", "3", target=on_kinds("job", "jobset"), env=with_plugin)
    ids = ["C3[job]", "C3[jobset]", "C4[jobset]", "C12[job]", "C12[jobset]", "C12[led]"]
    assert ran.verdicts == dict.fromkeys(ids, "pass"), ran.output
    for kind in ("job", "jobset", "led"):
        case = ran.case(f"C12[{kind}]")
        assert (case["scenario"], case["kind"]) == ("C12", kind)
        assert case["metrics"]["digest"] == case["metrics"]["uninterrupted_digest"]
    assert "-training-leader-" in (ran.out / "evidence/C12[led]/objects.txt").read_text()
    assert traces_of(api, ran.report["run_id"]) == []


@pytest.mark.lab
def test_a_job_that_kueue_would_not_hold_is_never_created(mlconform, lab, api):
    """Kueue's ConfigMap still lists the integration, so only the dry run can tell."""
    with (
        existing(lab, *their_queue(cpu="1", memory="1Gi")),
        kueue_configured(lab, without_integrations("jobset.x-k8s.io/jobset", "batch/job"), publish=False),
    ):
        unread = on_kinds("jobset", kueue={"namespace": "nowhere", "may_block_admission": True})
        own = mlconform("run", "C10", "C13[job]", "--keep", target=unread)
        kept = traces_of(api, own.report["run_id"])
        mlconform("sweep", "--yes", "--run", own.report["run_id"], target=unread)
        lent = mlconform("run", "C2[jobset]", target=LENT)
    assert own.verdicts == {"C10[jobset]": "skip", "C13[job]": "skip"}, own.output
    assert "jobset.x-k8s.io/jobset" in own.case("C10[jobset]")["reason"]
    assert "batch/job" in own.case("C13[job]")["reason"]
    assert any("/clusterqueues/" in path for path in kept)
    assert [path for path in kept if re.search("/(jobsets|jobs|pods)/", path)] == []
    assert lent.verdicts == {"C2[jobset]": "skip"}, lent.output
    assert "jobset.x-k8s.io/jobset" in lent.case("C2[jobset]")["reason"]


@pytest.mark.lab
def test_init_lists_the_kinds_that_it_finds(mlconform, lab):
    context = yaml.safe_load(lab.kubeconfig.read_text())["contexts"][0]["name"]
    ran = mlconform("init", "--context", context, "--kubeconfig", lab.kubeconfig, "--out", "-")
    assert yaml.safe_load(ran.stdout)["cluster"]["job_kinds"][:3] == KINDS, ran.output


def test_list_gives_each_variant_its_own_needs(mlconform):
    listed = json.loads(mlconform("list", "C12", "C12[jobset]", "--json").stdout)
    assert [(row["id"], row["kind"], "trainer" in row["needs"]) for row in listed] == [
        ("C12", "trainjob", True),
        ("C12[jobset]", "jobset", False),
    ]


@pytest.mark.lab
@pytest.mark.full
def test_doctor_names_the_integration_that_a_kind_lacks_and_init_puts_it_last(mlconform, lab):
    context = yaml.safe_load(lab.kubeconfig.read_text())["contexts"][0]["name"]
    with kueue_configured(lab, without_integrations("trainer.kubeflow.org/trainjob")):
        doctor = json.loads(mlconform("doctor", "C12", "--json", target=on_kinds(*KINDS)).stdout)
        draft = mlconform("init", "--context", context, "--kubeconfig", lab.kubeconfig, "--out", "-").stdout
    assert [case["would"] for case in doctor["cases"]] == ["skip", "run", "run"]
    assert "lacks trainer.kubeflow.org/trainjob" in doctor["cases"][0]["reason"]
    assert yaml.safe_load(draft)["cluster"]["job_kinds"][0] == "job"


@pytest.mark.lab
@pytest.mark.full
@pytest.mark.parametrize("kind", KINDS)
def test_every_scenario_passes(mlconform, api, kind):
    ran = mlconform("run", *SCENARIOS, "-n", "3", target=on_kinds(kind))
    assert [case["verdict"] for case in ran.report["cases"]] == ["pass"] * len(SCENARIOS), ran.output
    assert {case["kind"] for case in ran.report["cases"]} == {kind}
    assert [gap for case in ran.report["cases"] for gap in case["not_checked"]] == []
    assert traces_of(api, ran.report["run_id"]) == []


@pytest.mark.lab
@pytest.mark.full
def test_the_cases_that_need_some_job_take_a_plain_one(mlconform):
    ran = mlconform("run", "C5", "C16", "C17", "C19", "-n", "3", target=on_kinds("job"))
    assert ran.verdicts == dict.fromkeys(["C5", "C16", "C17", "C19"], "pass"), ran.output
    assert {case["kind"] for case in ran.report["cases"]} == {"job"}


@pytest.mark.lab
@pytest.mark.full
def test_each_variant_declares_exactly_what_it_submits(mlconform):
    target = on_kinds("job", "jobset")
    previewed = mlconform("preview", *SCENARIOS, "--server", target=target)
    assert previewed.code == 0, previewed.stderr
    rows = json.loads(mlconform("list", *SCENARIOS, "--json", target=target).stdout)
    for row, text in zip(rows, ("\n" + previewed.stdout).split("\n# C")[1:], strict=True):
        made = {obj["kind"] for obj in yaml.safe_load_all(text.partition("\n")[2])}
        assert made - {"Namespace", "Lease", "PriorityClass"} == set(row["creates"]), row["id"]


@pytest.mark.lab
@pytest.mark.full
def test_plain_pytest_runs_a_variant_that_is_only_named(lab, tmp_path):
    options = ["--target", lab.target_file, "-k", "C8[jobset]", "-n", "2", "--repeat", "2"]
    command = [sys.executable, "-m", "pytest", "cases/", *options, "--mlconform-out", tmp_path]
    ended = subprocess.run(command, cwd=paths.CASES.parent, capture_output=True, text=True)
    cases = json.loads((tmp_path / "report.json").read_text())["cases"]
    assert [(case["id"], case["verdict"]) for case in cases] == [("C8[jobset]", "pass")] * 2, ended.stdout
    assert ended.returncode == 0


@pytest.mark.full
def test_a_cluster_with_no_trainer_gets_a_verdict_from_the_target_that_init_writes(
    mlconform, tmp_path_factory
):
    own = Lab(tmp_path_factory.mktemp("no-trainer"))
    with own.use(["kueue", "storage"]):
        context = yaml.safe_load(own.kubeconfig.read_text())["contexts"][0]["name"]
        assert mlconform("init", "--context", context, "--kubeconfig", own.kubeconfig).code == 0
        ran = mlconform("run", "C12", "--strict")
    assert ran.verdicts == {"C12[job]": "pass"}, ran.output
    assert ran.code == 0
