"""The rules alone, on files."""

import json
from pathlib import Path

import pytest
import yaml

from tests.check import setups
from tests.check.setups import (
    BROKEN,
    GPU,
    SOUND,
    accelerators,
    broken,
    flavor,
    job,
    local,
    queue,
    sound,
    written,
)

ROOT = Path(__file__).parents[3]


def of(result, level):
    return [one for one in result["findings"] if one["level"] == level]


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_setup_fails_and_names_the_object_and_the_field(static, tmp_path, name):
    _, title, field = BROKEN[name]
    result = static(written(tmp_path, broken(name)))
    named = [one for one in of(result, "failure") if one["object"] == title and one["field"].endswith(field)]
    assert result["exit_code"] == 1
    assert named, of(result, "failure")
    assert named[0]["fix"]
    assert named[0]["line"] > 0


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_setup_draws_neither_failure_nor_warning(static, tmp_path, name):
    result = static(written(tmp_path, SOUND[name]()))
    assert of(result, "failure") == []
    assert of(result, "warning") == []


def test_what_may_be_meant_is_a_warning(static, tmp_path):
    setup = sound()
    setup["idle"] = queue("idle", {"gpu": {GPU: 1}}, "shared", stopPolicy="Hold")
    setup["lender"] = queue("lender", {"gpu": {GPU: 1}}, "shared", namespaceSelector=None)
    setup["configuration"]["waitForPodsReady"]["blockAdmission"] = True
    result = static(written(tmp_path, setup.values()))
    assert result["exit_code"] == 0
    assert {one["field"].rpartition(".")[2] for one in of(result, "warning")} == {
        "stopPolicy",
        "namespaceSelector",
        "blockAdmission",
    }


def test_what_files_cannot_settle_is_not_checked(static, tmp_path):
    setup = sound()
    del setup["node"], setup["configuration"], setup["runtime"]
    setup["job"]["spec"]["trainer"] = {"resourcesPerNode": {"limits": {GPU: 1}}}
    accelerators(setup, "inference")["nominalQuota"] = 4000
    setup["training"]["spec"] |= {
        "admissionChecksStrategy": {"admissionChecks": [{"name": "provisioning"}]},
        "namespaceSelector": {"matchLabels": {"team": "a"}},
        "concurrentAdmissionPolicy": {},
    }
    result = static(written(tmp_path, setup.values()))
    gaps = " ".join(f"{one['problem']} {one['fix']}" for one in of(result, "not_checked"))
    assert result["exit_code"] == 0
    for words in (
        "No Node",
        "Configuration is not",
        "runtime torch",
        "provisioning",
        "namespace ml",
        "concurrentAdmissionPolicy",
    ):
        assert words in gaps


@pytest.mark.parametrize(
    "strategy", [{"type": "Recreate"}, {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}]
)
def test_a_rollout_with_no_extra_pod_needs_no_more_quota(static, tmp_path, strategy):
    setup = sound()
    BROKEN["one replica on quota for one"][0](setup)
    setup["service"]["spec"]["predictor"]["deploymentStrategy"] = strategy
    assert static(written(tmp_path, setup.values()))["exit_code"] == 0


def test_a_runtime_that_no_job_uses_fails_only_if_no_queue_admits_it(static, tmp_path):
    setup = sound()
    del setup["job"]
    accelerators(setup, "training")["borrowingLimit"] = 1
    assert static(written(tmp_path, setup.values()))["exit_code"] == 1
    setup["large"] = queue("large", {"gpu": {"cpu": 8, GPU: 8}})
    assert static(written(tmp_path, setup.values()))["exit_code"] == 0


def test_a_transformation_decides_what_is_charged(static, tmp_path):
    cores, total = "nvidia.com/gpucores", "nvidia.com/total-gpucores"
    rule = {"input": cores, "strategy": "Replace", "multiplyBy": GPU, "outputs": {total: "1"}}
    objects = [
        flavor("gpu"),
        queue("all", {"gpu": {GPU: 8, total: 100}}),
        local("all"),
        job("a", "all", {GPU: 2, cores: 60}),
    ]
    assert static(written(tmp_path, objects))["exit_code"] == 0
    (failure,) = of(
        static(written(tmp_path, [*objects, setups.configuration(resources={"transformations": [rule]})])),
        "failure",
    )
    assert f"asks for 120 {total}" in failure["problem"]


def test_a_named_inference_queue_makes_its_deployments_inference(static, tmp_path):
    file = written(tmp_path, SOUND["one queue"]())
    (failure,) = of(static(file, inference=["all"]), "failure")
    assert failure["field"] == "spec.preemption.withinClusterQueue"


def test_who_gets_what(static, tmp_path):
    objects = [
        flavor("gpu"),
        queue("owner", {"gpu": {GPU: (8, {"lendingLimit": 6})}}, "all", "Any"),
        queue("meek", {"gpu": {GPU: (4, {"lendingLimit": 3, "borrowingLimit": 2})}}, "all"),
        queue("guest", {"gpu": {GPU: 0}}, "all"),
    ]
    table = {
        one["name"]: (
            one["quota"][0]["guaranteed"],
            one["quota"][0]["borrows"],
            [by["queue"] for by in one["preempted_by"]],
        )
        for one in static(written(tmp_path, objects))["queues"]
    }
    assert table == {"owner": ("8", "3", []), "meek": ("1", "2", ["owner"]), "guest": ("0", "9", ["owner"])}


def test_the_example_has_one_mistake_on_the_line_that_is_named(check, tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    out = tmp_path / "out"
    ran = check("--static", "examples/queues", "--out", out, env={"GITHUB_ACTIONS": "true"})
    (failure,) = of(json.loads((out / "check.json").read_text()), "failure")
    (case,) = json.loads((out / "report.json").read_text())["cases"]
    lines = (ROOT / failure["file"]).read_text().splitlines()
    assert ran.exit_code == 1, ran.output
    assert lines[failure["line"] - 1].strip() == "borrowingLimit: 4"
    assert f"::error file=examples/queues/queues.yaml,line={failure['line']},title=" in ran.stdout
    assert "Cohort shared" in (out / "report.html").read_text()
    assert case["id"] == "CHECK1"
    assert case["verdict"] == "fail"


def test_the_pre_commit_hook_runs_the_rules_on_a_whole_folder(check, monkeypatch):
    monkeypatch.chdir(ROOT / "examples" / "queues")
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    _, command, *options = hook["entry"].split()
    ran = check(*options, *hook["args"])
    assert command == "check"
    assert hook["pass_filenames"] is False
    assert ran.exit_code == 1, ran.output
