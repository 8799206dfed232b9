"""A change is taken back whole, and what others wrote since is kept."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.kube.case.undo import fields_of, undo_of, without

KEYS = st.sampled_from("abc")
VALUES = st.recursive(
    st.integers(2, 4) | st.lists(st.integers(2, 6), min_size=1, max_size=3),
    lambda inner: st.dictionaries(KEYS, inner, max_size=3),
)
OBJECTS = st.fixed_dictionaries({"metadata": st.just({"name": "n"}), "spec": VALUES})
OURS, THEIRS = {"key": "ours"}, {"key": "theirs"}


@settings(derandomize=True, max_examples=300, deadline=None)
@given(OBJECTS, OBJECTS)
def test_any_change_is_undone_once_and_a_field_set_beside_it_stays(before, after):
    if undo := json.loads(json.dumps(undo_of(before, after))):
        assert without(undo, after) == before
        assert without(undo, before) == before
        assert without(undo, after | {"status": 1}) == before | {"status": 1}
    else:
        assert before == after


@pytest.mark.parametrize(
    ("before", "after", "now", "left"),
    [
        ({"replicas": 1}, {"replicas": 2}, {"replicas": 5}, {"replicas": 5}),
        ({}, {"taints": [OURS]}, {"taints": [OURS, THEIRS]}, {"taints": [THEIRS]}),
        ({}, {"labels": {"a": "1"}}, {"labels": {"a": "1", "b": "2"}}, {"labels": {"b": "2"}}),
        ({"taints": [THEIRS]}, {}, {"taints": [OURS]}, {"taints": [OURS, THEIRS]}),
        ({"images": ["old"]}, {"images": ["ours"]}, {"images": ["newer"]}, {"images": ["newer"]}),
    ],
)
def test_what_somebody_has_written_since_stays(before, after, now, left):
    before, after, now = ({"metadata": {}, "spec": spec} for spec in (before, after, now))
    assert without(undo_of(before, after), now)["spec"] == left


def test_a_change_is_named_by_its_fields_and_not_by_their_values():
    before = {"metadata": {"resourceVersion": "1"}, "spec": {}}
    after = {"metadata": {"resourceVersion": "2"}, "spec": {"env": [{"value": "x"}], "paused": True}}
    assert fields_of(undo_of(before, after)) == "spec.env, spec.paused"
