"""Labels and units."""

import pytest

from harness.core import paths
from harness.core.cases.catalog import case, load_catalog
from harness.core.cases.declarations import label_of, upstream_faults
from harness.core.cases.outline import is_self_contained, steps_of, undeclared_metrics
from harness.core.errors import UsageError
from harness.core.support.units import amount, in_words, told_apart


def test_every_built_in_metric_has_a_label_and_a_unit():
    lacking = {spec.id: names for spec in load_catalog([paths.CASES]) if (names := undeclared_metrics(spec))}
    assert lacking == {}, "Add them to metrics.yaml beside the case."


def test_every_upstream_fault_names_a_step_of_its_case():
    faults = [(spec, fault) for spec in load_catalog([paths.CASES]) for fault in upstream_faults(spec)]
    assert {"C16", "C17"} <= {spec.id for spec, _ in faults}
    for spec, fault in faults:
        assert fault.link and any(step.matches(fault.step) for step in steps_of(spec))


@pytest.mark.parametrize(
    ("value", "unit", "text"),
    [
        (2.429, "s", "2.43 s"),
        (1.0, "s", "1 s"),
        (999.7, "s", "1,000 s"),
        (12345.6, "GB/s", "12,346 GB/s"),
        (144 * 2**30, "B", "144Gi"),
        (1536, "B", "1.5Ki"),
        (0.35, "USD", "$0.35"),
        (12.5, "USD", "$12.50"),
        (1, "steps", "1 step"),
        (7, "count", "7"),
        (True, "", "yes"),
        ("nan", "s", "nan"),
    ],
)
def test_amounts(value, unit, text):
    assert amount(value, unit) == text


def test_a_limit_that_is_barely_broken_does_not_read_as_kept():
    assert told_apart(1.0004, 1, "s") == ("1.0004 s", "1 s")


def test_values_are_put_in_words():
    assert in_words({"zone": "a", "ports": [1, 2], "none": {}}) == "zone=a, ports=(1, 2), none=nothing"


def spec_beside(folder, text):
    (folder / "metrics.yaml").write_text(text)
    return case("T1", title="t").at(folder / "test_t.py", "test_t", None)


@pytest.mark.parametrize(
    ("name", "label", "unit"),
    [
        ("rate", "Its own rate", "GB/s"),
        ("lag_eu", "Lag in eu", "ms"),
        ("time_to_wake", "Time to wake", "s"),
        ("model_bytes", "Model", "B"),
    ],
)
def test_a_label_is_the_cases_own_or_its_areas_or_guessed(tmp_path, name, label, unit):
    text = "rate: {label: Rate, unit: x}\nT1.rate: {label: Its own rate, unit: GB/s}\n"
    found = label_of(spec_beside(tmp_path, text + "lag_*: {label: Lag in *, unit: ms}"), name)
    assert found.label == label
    assert found.unit == unit


def test_a_bad_declaration_is_named_by_file_and_line(tmp_path):
    with pytest.raises(UsageError, match=r"metrics.yaml:2: rate.unit: Field required"):
        label_of(spec_beside(tmp_path, "\nrate: {label: Rate}"), "rate")


@pytest.mark.parametrize(("conftest", "alone"), [("cases", False), ("cases/area/group", False), (".", True)])
def test_a_case_may_get_metrics_from_any_conftest_above_it_in_cases(tmp_path, conftest, alone):
    (folder := tmp_path / "cases/area/group").mkdir(parents=True)
    (folder / "test_t1.py").write_text('@case("T1", title="One", needs=[])\ndef test_one(): ...\n')
    (tmp_path / conftest / "conftest.py").touch()
    (spec,) = load_catalog([tmp_path / "cases"])
    assert is_self_contained(spec) == alone
