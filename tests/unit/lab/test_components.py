"""What a component may declare, and that a run starts only those that its cases need."""

from types import ModuleType

import pytest

from harness.core import paths
from harness.core.cases.catalog import load_catalog
from harness.core.errors import UsageError
from harness.lab import AddOn, Part
from harness.lab.needs import components_for
from harness.lab.supervisor.components import declared_by, start_order
from harness.lab.supervisor.part import PARTS

CASES = {spec.id: spec for spec in load_catalog([paths.CASES])}
STANDARD = {"dra", "kserve", "kueue", "storage", "trainer"}


@pytest.mark.parametrize(
    ("case", "add_ons"),
    [
        ("C3", {"storage", "trainer"}),
        ("C7", {"storage"}),
        ("C12", {"storage", "kueue", "trainer"}),
        ("C20", {"storage", "kueue", "trainer", "torch"}),
        ("C23", {"storage", "kueue", "kserve"}),
    ],
)
def test_a_case_gets_what_it_needs_or_prefers_and_no_more(case, add_ons):
    order = start_order(components_for([CASES[case]]))
    assert list(order.parts) == ["cluster"]
    assert set(order.add_ons) == add_ons


def test_nothing_slow_to_build_comes_unasked():
    assert set(start_order(["cluster"]).add_ons) == set(start_order(PARTS).add_ons) == STANDARD
    assert set(components_for(list(CASES.values()), on_demand=False)) <= STANDARD | set(PARTS)


def module(source):
    made = ModuleType("widgets")
    exec(source, vars(made))
    return made


def test_a_module_may_have_names_of_its_own_beside_its_declarations():
    source = module(
        "from harness.core.capabilities import Need\nfrom harness.lab import Started\n"
        "ADD_ON = True\nGIVES = ['widgets']\nVERSION = '1'\nstart = restart = print"
    )
    component = declared_by("widgets", source)
    assert isinstance(component, AddOn)
    assert component.GIVES == ["widgets"]
    assert component.start is print
    assert component.crds(None) == []


def test_a_module_that_only_starts_is_a_part():
    assert isinstance(declared_by("widgets", module("start = print")), Part)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("start = print; ADDON = True", "has ADDON, which declares nothing. Name it ADD_ON, or else _ADDON."),
        ("start = print; gives = ('a',)", "Name it GIVES"),
        ("start = print; instal = print", "Name it install"),
        ("start = print; NEEDS = 'kueue'", "declares NEEDS as 'kueue'. It must be a tuple of names"),
        ("start = print; ADD_ON = 'no'", "It must be True or False"),
        ("start = 3", "It must be a function"),
        ("start = crds = print", "declares crds, which takes ADD_ON = True"),
        ("ADD_ON = True", "has no function `start`"),
    ],
)
def test_a_slip_in_a_declaration_is_refused_in_words(source, words):
    with pytest.raises(UsageError, match="The lab's component widgets") as refused:
        declared_by("widgets", module(source))
    assert words in str(refused.value)
