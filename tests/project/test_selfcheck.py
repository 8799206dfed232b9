import json

import pytest

from harness.core import paths
from harness.core.cases.catalog import load_catalog
from harness.core.cases.outline import steps_of
from harness.lab.faults.coverage import coverage_of
from harness.lab.faults.registry import Fault, all_exemptions, all_faults, find_fault
from harness.lab.selfcheck import try_fault

CATALOG = load_catalog([paths.CASES])
CANNOT_PASS_IN_THE_LAB = {"C1", "C16", "C17", "C65", "C68"}


def test_every_step_has_a_fault_or_an_exemption():
    gaps = [(spec.id, step.step) for spec in CATALOG for step in coverage_of(spec) if step.is_gap]
    assert gaps == []


def test_every_fault_and_exemption_names_a_step_of_its_case():
    steps = {spec.id: steps_of(spec) for spec in CATALOG}
    pinned = [(each.case, each.step) for each in (*all_faults(), *all_exemptions())]
    assert [
        (case, name) for case, name in pinned if not any(step.matches(name) for step in steps[case])
    ] == []


@pytest.mark.full
@pytest.mark.long
@pytest.mark.lab
# The faults of `nodes` take a lab of four nodes, which tests/nodes has. C29's are in tests/check.
@pytest.mark.parametrize("area", sorted({spec.area for spec in CATALOG} - {"nodes"}))
def test_every_fault_is_caught(mlconform, area):
    ran = mlconform("selfcheck", area, "--json")
    trials = json.loads(ran.stdout)
    others = [trial for trial in trials if trial["outcome"] not in ("passed", "caught", "exempt")]
    assert [
        trial
        for trial in others
        if (trial["outcome"], trial["case"] in CANNOT_PASS_IN_THE_LAB) != ("unproven", True)
    ] == []
    assert {trial["case"] for trial in trials if trial["fault"]} == {
        spec.id for spec in CATALOG if spec.area == area and not spec.alone
    }
    assert ran.code == 0


@pytest.mark.lab
def test_selfcheck_tells_caught_from_unproven(mlconform):
    ran = mlconform("selfcheck", "C1", "C5", "--fault", "no-device", "--fault", "image-rewritten", "--json")
    outcomes = [
        (trial["case"], trial["outcome"])
        for trial in json.loads(ran.stdout)
        if trial["fault"] or trial["seconds"]
    ]
    assert (outcomes, ran.code) == (
        [("C1", "unproven"), ("C1", "unproven"), ("C5", "passed"), ("C5", "caught")],
        0,
    )


@pytest.mark.lab
@pytest.mark.full
@pytest.mark.parametrize(("ci", "code"), [("true", 3), (None, 0)])
def test_a_selfcheck_that_proves_nothing_is_no_green_gate(mlconform, ci, code):
    ran = mlconform("selfcheck", "C1", env={"CI": ci})
    assert "Nothing was tested" in ran.stderr
    assert ran.code == code


@pytest.mark.lab
def test_a_failure_at_another_step_does_not_count(lab, tmp_path):
    real = find_fault("C25", "quota-beyond-nodes")
    elsewhere = Fault("C25", real.name, "A PodsReady timeout is in force", real.about, real.inject)
    assert try_fault(lab, elsewhere, tmp_path).outcome == "missed"
