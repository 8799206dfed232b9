"""The GitHub Action and the example workflows."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from harness.lab.install.programs import conda_env

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())


def test_actionlint_accepts_the_examples(tmp_path):
    programs = conda_env("actionlint", ["actionlint=1.7.12", "shellcheck"], print) / "bin"
    # Laid out as a user's repository, so that the action's inputs are checked too.
    workflows = shutil.copytree(ROOT / "examples" / "workflows", tmp_path / ".github" / "workflows")
    (tmp_path / ".git").mkdir()
    (tmp_path / "tools" / "mlconform").mkdir(parents=True)
    shutil.copy(ROOT / "action.yml", tmp_path / "tools" / "mlconform")

    def lint():
        command = [programs / "actionlint", "-shellcheck", programs / "shellcheck"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    clean = lint()
    assert clean.returncode == 0, clean.stdout + clean.stderr
    gate = workflows / "gate.yml"
    gate.write_text(gate.read_text().replace("profile:", "profiles:"))
    assert 'input "profiles" is not defined' in lint().stdout


@pytest.fixture
def run_step(tmp_path):
    """Runs one of the action's scripts as the runner does, with these inputs."""

    def run(step_id, **inputs):
        step = next(step for step in ACTION["runs"]["steps"] if step.get("id") == step_id)
        values = {name: spec.get("default") for name, spec in ACTION["inputs"].items()} | inputs
        expressions = {f"${{{{ inputs.{name} }}}}": str(value) for name, value in values.items()}
        variables = {name: expressions[expression] for name, expression in step["env"].items()}
        variables["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        variables["GITHUB_ACTION_PATH"] = str(ROOT)
        variables["GITHUB_STEP_SUMMARY"] = str(tmp_path / "step-summary")
        command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
        return subprocess.run(
            command, cwd=tmp_path, env=os.environ | variables, capture_output=True, text=True
        )

    return run


def test_the_action_runs_cases_and_publishes_the_summary(run_step, own_target, tmp_path):
    out = "my report $(touch ran)"
    ran = run_step("run", target=own_target, cases="X1\nX3", strict="true", workers=1, out=out)
    assert ran.returncode == 1, ran.stdout + ran.stderr
    assert run_step("summary", out=out).returncode == 0
    assert "1 passed, 1 skipped" in (tmp_path / "step-summary").read_text()
    assert not (tmp_path / "ran").exists()


def test_a_misspelt_strict_does_not_loosen_the_gate(run_step, own_target, tmp_path):
    assert run_step("run", target=own_target, strict="yes").returncode == 2
    assert run_step("summary").returncode == 0
    assert "nothing was tested" in (tmp_path / "step-summary").read_text()


def test_the_command_finds_libpython_outside_the_hosted_tool_cache(tmp_path):
    """The Python is a script that, like the real one there, starts only if its library is on the path."""
    python = tmp_path / "my tools" / "bin" / "python"
    python.parent.mkdir(parents=True)
    python.write_text(
        f'#!/bin/sh\n[ "$LD_LIBRARY_PATH" = "{python.parents[1]}/lib" ] || exit 127\n'
        '[ "$2" != venv ] || { mkdir -p "$3/bin"; cp "$0" "$3/bin/pip"; cp "$0" "$3/bin/mlconform"; }\n'
    )
    python.chmod(0o755)
    script = next(step["run"] for step in ACTION["runs"]["steps"] if step.get("id") == "install")
    variables = {
        "PYTHON": python,
        "RUNNER_TEMP": tmp_path,
        "GITHUB_PATH": tmp_path / "path",
        "PATH": os.defpath,
    }
    subprocess.run(["bash", "-eo", "pipefail", "-c", script], env=variables, check=True)
    command = Path((tmp_path / "path").read_text().strip(), "mlconform")
    assert subprocess.run([command], env={"PATH": os.defpath}).returncode == 0


def test_the_caches_key_changes_only_when_something_was_built(tmp_path):
    def key():
        variables = {"PATH": os.defpath, "RUNNER_OS": "Linux", "RUNNER_ARCH": "X64"}
        return subprocess.check_output([ROOT / "scripts/cache_key.sh", tmp_path], env=variables, text=True)

    empty = key()
    (tmp_path / "kueue-1").mkdir()
    assert key() == empty
    (tmp_path / "kueue-1" / ".finished").touch()
    built = key()
    assert built != empty
    assert built.startswith("mlconform-lab-Linux-X64-")
    (tmp_path / "kueue-1" / "scratch").touch()
    assert key() == built


def test_the_action_checks_manifests(run_step, tmp_path):
    shutil.copytree(ROOT / "examples" / "queues", tmp_path / "queues")
    ran = run_step("check", check="queues\n--inference inference", static="true")
    assert ran.returncode == 1, ran.stdout + ran.stderr
    assert run_step("summary").returncode == 0
    assert "borrowingLimit" in (tmp_path / "step-summary").read_text()


def test_the_action_hands_plan_its_files_and_its_cluster(run_step, tmp_path):
    shutil.copytree(ROOT / "examples" / "queues", tmp_path / "queues")
    ran = run_step("plan", plan="queues\n--allow-evictions", target="no such target.yaml\n")
    assert ran.returncode == 2, ran.stdout + ran.stderr
    assert "no such target.yaml" in ran.stderr
    assert run_step("check", check="queues", plan="queues").returncode == 2


def test_a_target_beside_check_is_refused_and_not_dropped(run_step):
    ran = run_step("check", check="queues", target="lab")
    assert ran.returncode == 2
    assert "no case would run" in ran.stdout


@pytest.mark.parametrize(("target", "required"), [("lab", "true"), ("a.yaml\nlab", "true"), ("lab.yaml", "")])
def test_the_lab_is_told_that_it_must_have_nodes(target, required, tmp_path):
    script = ["bash", ROOT / "scripts/with_nodes.sh", target, tmp_path]
    ran = subprocess.run([*script, "printenv", "MLCONFORM_REQUIRE_NODES"], capture_output=True, text=True)
    assert ran.stdout.strip() == required


@pytest.mark.parametrize("code", [0, 1, 3])
def test_the_exit_code_comes_back_through_sudo(code, tmp_path):
    """The real sudo runs in tests/lab/test_fresh_machine.py. This one only runs the command."""
    (tmp_path / "sudo").write_text(
        '#!/bin/sh\nwhile [ "${1#-}" != "$1" ]; do shift; done\nVIA=sudo exec "$@"\n'
    )
    (tmp_path / "sudo").chmod(0o755)
    variables = {"PATH": f"{tmp_path}:{os.defpath}", "HOME": tmp_path, "EUID": "1000"}
    command = ["bash", ROOT / "scripts/with_nodes.sh", "lab", tmp_path, "sh", "-c", f"echo $VIA; exit {code}"]
    ran = subprocess.run(command, env=variables, capture_output=True, text=True)
    assert ran.stdout == "sudo\n"
    assert ran.returncode == code


@pytest.mark.full
@pytest.mark.parametrize(
    ("step", "name"),
    [
        *(
            ("run", name)
            for name in ("target", "cases", "profile", "strict", "retry", "shard", "workers", "out")
        ),
        ("check", "check"),
        ("plan", "plan"),
        ("sweep", "target"),
    ],
)
def test_no_input_issues_a_workflow_command(step, name, run_step, own_target, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    usual = {"run": {"target": own_target, "cases": "X1", "workers": 1}, "check": {"static": "true"}}.get(
        step, {}
    )
    ran = run_step(step, **usual | {name: "x\n::warning::planted\r::warning::planted ##[warning]planted"})
    lines = (ran.stdout + ran.stderr).splitlines()
    assert [line for line in lines if line.lstrip().startswith("::warning") or "##[warning]" in line] == []
