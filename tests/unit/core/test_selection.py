from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.core import paths
from harness.core.capabilities import sections
from harness.core.cases.catalog import case, load_catalog
from harness.core.cases.profiles import resolve_profile
from harness.core.cases.selection import select, shard
from harness.core.errors import UsageError
from harness.core.target import Target
from harness.plugin.chosen_target import ChosenTarget
from harness.plugin.request import Request, choose

CATALOG = load_catalog([paths.CASES])
IDS = [spec.id for spec in CATALOG]
seeded = settings(derandomize=True, deadline=None, database=None)


def ids(*words):
    return [spec.id for spec in select(words, CATALOG)]


def test_ids_ranges_and_areas():
    assert ids("c12", "C8-c10", "C12") == ["C8", "C9", "C10", "C12"]
    assert ids("Serving,c1") == ["C1", "C22", "C23", "C24", "C25"]
    assert ids("C24-31") == ["C24", "C25", "C26", "C27", "C28", "C30", "C31"]
    assert ids("C59-C68") == [f"C{number}" for number in range(59, 69)]


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("C122", "Did you mean C[12]2"),
        ("queuing", "Did you mean queueing"),
        ("C13-C8", "C8-C13"),
        ("C90-C99", "no case"),
    ],
)
def test_a_wrong_word_gets_a_suggestion(word, message):
    with pytest.raises(UsageError, match=message):
        ids(word)


@seeded
@given(st.lists(st.sampled_from(IDS)), st.booleans())
def test_order_repeats_and_letter_case_do_not_matter(chosen, lower):
    assert ids(*(word.lower() if lower else word for word in chosen)) == [one for one in IDS if one in chosen]


@seeded
@given(st.text(alphabet="Cc0129-., jobs\u2013\u0663", max_size=12))
def test_any_word_selects_or_is_a_usage_error(word):
    try:
        assert set(ids(word)) <= set(IDS)
    except UsageError as error:
        assert str(error)[-1] in ".?"


@seeded
@given(st.lists(st.sampled_from(IDS), min_size=1, unique=True), st.data())
def test_shards_split_a_selection_with_none_empty(chosen, data):
    cases, total = select(chosen, CATALOG), data.draw(st.integers(1, len(chosen)))
    parts = [shard(cases, f"{k}/{total}") for k in range(1, total + 1)]
    assert all(parts)
    assert sorted(spec.id for part in parts for spec in part) == sorted(chosen)


def test_the_hosted_profile_asks_only_for_the_services_that_the_target_names():
    required, optional = resolve_profile("hosted", {}, ["cluster", "finetune"], CATALOG)
    assert [spec.id for spec in required] == ids("C40-C42 C44")
    assert [spec.id for spec in optional] == ids("C43 C45-C49")
    assert {spec.area for spec in resolve_profile("hosted", {}, [], CATALOG)[0]} == {
        "hotload",
        "finetune",
        "provider",
    }


@pytest.mark.parametrize(
    ("name", "required", "optional"),
    [
        ("smoke", "C2 C7 C8 C12", ""),
        ("cluster", "C2-C13 C15", "C1 C14 C16-C25"),
        ("hosted", "C30-C37 C39 C40-C42 C44 C50-C57", "C38 C43 C45-C49 C58 C59"),
        (
            "acceptance",
            "C1-C15 C22 C23 C30-C37 C39-C42 C44 C50-C57",
            "C16-C21 C24 C25 C38 C43 C45-C49 C58 C59",
        ),
    ],
)
def test_the_released_profiles_keep_their_members(name, required, optional):
    members = resolve_profile(name, {}, sections(), CATALOG, lambda spec: True)
    assert [[spec.id for spec in part] for part in members] == [ids(required), ids(optional)]


def test_a_newer_case_joins_its_area_only_when_the_target_opts_in():
    old, new, lone = (
        case(name, title="t", **options).at(Path("area/test.py"), "test", "")
        for name, options in {"X1": {}, "X2": {"opt_in": "a.key"}, "X3": {"alone": True}}.items()
    )
    catalog = [old, new, lone]
    assert select(["area"], catalog) == [old]
    assert select(["X1-X3"], catalog) == [old, new]
    assert select(["area"], catalog, lambda spec: True) == [old, new]
    assert select(["X2-X3"], catalog) == select(["X2"], catalog) == [new]
    assert select(["X3"], catalog) == [lone]


@pytest.mark.parametrize(
    ("given", "is_required"),
    [
        ({}, False),
        ({"limits": {"X1": {"rate": {"min": 1}}}}, False),
        ({"limits": {"x2[node-1]": {"rate": {"min": 1}}}}, True),
        ({"spending": {"max_usd": 1}}, True),
    ],
)
def test_an_optional_case_is_required_once_its_key_or_limit_is_set(given, is_required):
    always = case("X1", title="t", required_in=["p"])
    keyed = case("X2", title="t", optional_in=["p"], required_with=["spending", "limits.X2"])
    members = resolve_profile("p", {}, [], [always, keyed], sets=Target.model_validate(given).sets)
    assert members == (([always, keyed], []) if is_required else ([always], [keyed]))


def test_ids_under_pytests_k_choose_what_the_lab_starts():
    def chosen(keyword):
        return [spec.id for spec in choose(Request(keyword=keyword), ChosenTarget(None))[0]]

    assert chosen("C12  or c34") == ["C12", "C34"]
    assert chosen("C1")[:3] == ["C1", "C10", "C11"]
    assert chosen("not C12") == chosen("")
