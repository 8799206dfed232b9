from harness.core import paths
from harness.core.cases.catalog import load_catalog
from harness.core.cases.outline import steps_of
from harness.lab.faults.coverage import coverage_of
from harness.lab.faults.registry import all_exemptions, all_faults

CATALOG = load_catalog([paths.CASES])


def test_every_step_has_a_fault_or_an_exemption():
    gaps = [(spec.id, step.step) for spec in CATALOG for step in coverage_of(spec) if step.is_gap]
    assert gaps == []


def test_every_fault_and_exemption_names_a_step_of_its_case():
    steps = {spec.id: steps_of(spec) for spec in CATALOG}
    pinned = [(each.case, each.step) for each in (*all_faults(), *all_exemptions()) if each.step]
    assert [
        (case, name) for case, name in pinned if not any(step.matches(name) for step in steps[case])
    ] == []
