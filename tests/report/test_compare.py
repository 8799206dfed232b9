"""`mlconform compare` on real runs of a user's own case."""

import json


def test_real_runs(passing, own_target, mlconform):
    broken = mlconform("run", "X1", "--target", own_target, env={"BREAK_X1": "1"})
    ran = mlconform("compare", passing.out, broken.out, "--json")
    (regression,) = json.loads(ran.stdout)["regressions"]
    assert ran.code == 1, ran.output
    assert regression["id"] == "X1"
    assert regression["new"] == "fail"
    assert regression["reason"].startswith("The second claim holds: It was told to break")
