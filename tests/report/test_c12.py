"""`compare` and the page on real runs of C12."""

import json
import shutil
import tempfile

import pytest

from harness.lab.faults.registry import find_fault

pytestmark = [pytest.mark.lab, pytest.mark.full]


@pytest.fixture(scope="module")
def clean(module_mlconform, lab_with):
    lab_with("cluster")
    ran = module_mlconform("run", "C12", "--target", "lab")
    assert ran.code == 0, ran.output
    return ran


def compared(mlconform, old, new):
    ran = mlconform("compare", old.out, new.out, "--json")
    return ran.code, json.loads(ran.stdout)


def test_the_page_draws_the_preemption(clean):
    page = (clean.out / "report.html").read_text()
    for lane in ("training", "checkpoints", "preemptor"):
        assert f'<div class="lane">{lane}</div>' in page
    metrics = clean.case("C12")["metrics"]
    assert f"stopped at step {metrics['stopped_step']} and resumed from step {metrics['resume_step']}" in page


def test_two_clean_runs_differ_in_nothing(clean, mlconform):
    code, found = compared(mlconform, clean, mlconform("run", "C12", "--target", "lab"))
    # Whether a step was slower is up to the machine's load.
    assert {key for key, value in found.items() if value} - {"slower"} == {
        "old",
        "new",
        "runs",
        "trend",
        "targets",
    }
    assert code == 0


def test_reclaim_turned_off_is_a_regression(clean, mlconform, lab):
    fault = find_fault("C12", "reclaim-off")
    with fault.inject(lab) as changes:
        broken = mlconform("run", "C12", target=dict(changes or {}))
    code, found = compared(mlconform, clean, broken)
    (regression,) = found["regressions"]
    assert code == 1
    assert regression["id"] == "C12"
    assert regression["old"] == "pass"
    assert regression["new"] == "fail"
    assert regression["reason"].startswith(fault.step)


def test_the_two_stacks_differ_in_versions(clean, mlconform):
    state = {"MLCONFORM_STATE": tempfile.mkdtemp(prefix="mlc-")}
    try:
        up = mlconform("lab", "up", "--only", "cluster", "--stack", "previous", env=state)
        assert up.code == 0, up.output
        previous = mlconform("run", "C12", "--target", "lab", env=state)
    finally:
        mlconform("lab", "down", env=state)
        shutil.rmtree(state["MLCONFORM_STATE"], ignore_errors=True)
    code, found = compared(mlconform, previous, clean)
    changed = {change["name"].lower() for change in found["versions"] if change["old"] and change["new"]}
    assert "kueue" in changed
    assert code == 0
    assert found["fixes"] == []
