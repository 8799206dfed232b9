"""C29 in a lab of its own, whose Kueue it moves from the previous stack to the current one."""

import json

import pytest

from harness.lab import Lab
from harness.lab.faults.registry import all_faults
from harness.lab.stacks.build import versions


@pytest.mark.full
def test_work_lives_through_the_move_to_the_current_kueue(mlconform, tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("lab")).use(["cluster"], stack="previous") as target:
        ran = mlconform("run", "C29", "--target", target)
    assert ran.verdicts == {"C29": "pass"}, ran.output
    assert ran.report["leftovers"] == [], ran.output
    assert (
        ran.case("C29")["metrics"]["upgraded"]
        == f"kueue {versions('previous')['kueue']} to {versions('current')['kueue']}"
    )


@pytest.mark.full
def test_each_bad_upgrade_is_caught(mlconform, tmp_path_factory):
    state = tmp_path_factory.mktemp("state")
    with Lab(state / "lab").use(["cluster"], stack="previous"):
        ran = mlconform("selfcheck", "C29", "--json", env={"MLCONFORM_STATE": str(state)})
    caught = {trial["fault"] for trial in json.loads(ran.stdout) if trial["outcome"] == "caught"}
    assert ran.code == 0, ran.stderr
    assert caught == {f.name for f in all_faults() if f.case == "C29"}, ran.stderr
