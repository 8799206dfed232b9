"""Whatever a driver raises, each entry is confirmed gone or listed."""

from types import SimpleNamespace

import pytest

from harness.core.ownership.ledger import Ledger, LedgerEntry
from harness.core.ownership.teardown import spare, tear_down


def breaks(*_):
    raise RuntimeError("it broke")


def removes_one_and_breaks(entries):
    yield entries[0], None
    breaks()


@pytest.mark.parametrize(
    ("broken", "left"),
    [
        ({"scopes": breaks}, ["first", "second"]),
        ({"remove_all": breaks}, ["first", "second"]),
        ({"remove_all": removes_one_and_breaks}, ["second"]),
    ],
)
def test_a_driver_that_raises_loses_no_entry_and_stops_no_other_driver(tmp_path, broken, left):
    sound = {"scopes": lambda: {"here"}, "remove_all": lambda entries: [(entry, None) for entry in entries]}
    drivers = {"a": SimpleNamespace(**sound | broken), "b": SimpleNamespace(**sound)}
    ledger = Ledger("run", tmp_path)
    names = [("a", "first"), ("a", "second"), ("b", "third")]
    entries = [ledger.add(LedgerEntry(driver, "here", "Box", name)) for driver, name in names]
    leftovers = tear_down(entries, drivers, ledger)
    assert [(item.entry.name, item.reason) for item in leftovers] == [(name, "it broke") for name in left]
    assert sorted(entry.name for entry in ledger.outstanding()) == left


def test_keep_spares_no_change_to_somebody_elses_object():
    made, changed = (
        LedgerEntry("a", "here", "Box", "ours"),
        LedgerEntry("a", "here", "Box", "theirs", undo={"before": 1}),
    )
    assert spare([made, changed]) == [made]
