"""A script that goes back to an older checkpoint is told each cause that fits, and no other."""

from types import SimpleNamespace

import pytest

from harness.kube.own.resumes import what_it_loaded


@pytest.mark.parametrize(
    ("stops", "loaded", "by_name", "stale_pointer"),
    [
        ([50, 140], 90, True, False),
        ([50, 140], 50, False, True),
        ([90, 140], 90, True, True),
        ([50, 140], 130, False, False),
    ],
)
def test_each_cause_that_fits_is_named(stops, loaded, by_name, stale_pointer):
    saves = SimpleNamespace(left=stops, seen=set(range(10, 150, 10)), are_numbered=True)
    said = what_it_loaded(loaded + 1, saves, None)
    assert f"step {loaded}" in said
    assert ("sorted as text" in said) == by_name
    assert ("as after an earlier stop" in said) == stale_pointer
