"""Placement by topology, on the site `racks`."""

import json

import pytest

from harness.lab.faults.tools import admin
from harness.lab.sites import bystanders
from tests.kube.helpers import QUICK, traces_of

pytestmark = pytest.mark.full


@pytest.fixture(scope="module")
def lab(racks):
    return racks


@pytest.mark.parametrize("case", ["C87", "C88"])
def test_a_gang_keeps_to_one_rack_and_disturbs_nobody(mlconform, lab, case):
    with bystanders.watching(lab) as disturbances:
        ran = mlconform("run", case, target=QUICK)
    assert (ran.verdicts, disturbances) == ({case: "pass"}, []), ran.output
    if case == "C87":
        assert "2 out of 3" in ran.case(case)["metrics"]["held_back_because"]
    assert traces_of(admin(lab), ran.report["run_id"]) == []


@pytest.mark.parametrize(
    ("topology", "named"), [({"name": "rows"}, "rows"), ({"level": "example.com/row"}, "example.com/row")]
)
def test_a_topology_or_level_that_is_not_there_is_named(mlconform, lab, topology, named):
    ran = mlconform("run", "C87", target={"cluster": QUICK["cluster"] | {"topology": topology}})
    assert ran.verdicts == {"C87": "skip"}, ran.output
    assert named in ran.case("C87")["reason"]


@pytest.mark.parametrize("case", ["C87", "C88"])
def test_every_fault_is_caught(mlconform, lab, case):
    ran = mlconform("selfcheck", case, "--json")
    outcomes = {trial["outcome"] for trial in json.loads(ran.stdout)}
    assert outcomes - {"exempt"} == {"passed", "caught"}, ran.output
