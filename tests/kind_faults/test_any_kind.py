"""The faults of the scenarios, on plain Jobs and JobSets."""

import json

import pytest


@pytest.mark.full
@pytest.mark.long
@pytest.mark.lab
@pytest.mark.parametrize("kind", ["job", "jobset"])
def test_each_kind_fails_under_the_faults_that_are_written_for_any(mlconform, kind):
    ran = mlconform("selfcheck", f"C2-C12[{kind}]", "--json")
    trials = json.loads(ran.stdout)
    assert [trial for trial in trials if trial["outcome"] not in ("passed", "caught", "uncovered")] == []
    caught = {trial["fault"] for trial in trials if trial["case"] == f"C12[{kind}]"}
    assert caught >= {"restarts-from-zero", "volume-wiped", "no-integration", "no-integration-unseen"}
    assert ran.code == 0, ran.output
