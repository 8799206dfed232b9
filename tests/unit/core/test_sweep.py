import time

import pytest

from harness.core.driver import Driver, Found
from harness.core.ownership.ledger import Ledger, LedgerEntry
from harness.core.ownership.names import Owner, new_run_id, owned_name, owner_of
from harness.core.ownership.sweep import find_strays, remove_strays


class Folder(Driver):
    """A platform whose entries are files."""

    def __init__(self, path):
        self.path, self.leases = path, {}
        path.mkdir()

    def scopes(self):
        return {str(self.path)}

    def probe(self, cases):
        raise NotImplementedError

    def remove(self, entry):
        (self.path / entry.name).unlink(missing_ok=True)

    def entry(self, name):
        return LedgerEntry("folder", str(self.path), "file", name)

    def find(self):
        owners = {file.name: owner_of(file.name) for file in self.path.iterdir()}
        return [Found(self.entry(name), o, self.leases.get(o.run_id)) for name, o in owners.items() if o]

    def make(self, run_id, lifetime):
        name = owned_name(Owner(run_id, time.time() + lifetime), "x")
        (self.path / name).touch()
        return self.entry(name)


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path / "platform")


def ledger_of(tmp_path, *, live):
    run_id = new_run_id()
    ledger = Ledger(run_id, tmp_path / run_id)
    ledger.begin(None)
    if not live:
        ledger.release()
    return ledger


def test_only_what_is_provably_dead_or_expired_is_judged_so(folder, tmp_path):
    dead, live = ledger_of(tmp_path, live=False), ledger_of(tmp_path, live=True)
    expired, unsure, leased, lapsed = (new_run_id() for _ in range(4))
    dead.add(folder.make(dead.run_id, 100))
    live.add(folder.make(live.run_id, -100))
    for run_id, lifetime in ((expired, -100), (unsure, 100), (leased, -100), (lapsed, 100)):
        folder.make(run_id, lifetime)
    folder.leases = {leased: True, lapsed: False}
    (folder.path / "mlc-abcdefghi-00000001-lookalike").touch()

    strays = find_strays({"folder": folder}, [dead, live]).strays

    assert sorted((stray.run_id, stray.standing) for stray in strays) == sorted(
        [
            (dead.run_id, "dead"),
            (live.run_id, "live"),
            (expired, "expired"),
            (unsure, "unsure"),
            (leased, "live"),
            (lapsed, "dead"),
        ]
    )


def test_a_ledger_survives_a_torn_line_and_goes_once_it_is_settled(folder, tmp_path):
    ledger = ledger_of(tmp_path, live=False)
    first = ledger.add(folder.make(ledger.run_id, 100))
    with (ledger.folder / "entries.jsonl").open("a") as file:
        file.write('\n{"op": "create", "na')
    second = ledger.add(folder.make(ledger.run_id, 200))
    assert ledger.outstanding() == [second, first]

    drivers = {"folder": folder}
    assert remove_strays(find_strays(drivers, [ledger]).strays, drivers, [ledger]) == []
    assert not list(folder.path.iterdir())
    assert not ledger.folder.exists()


def test_a_listing_that_fails_is_not_read_as_empty(folder):
    folder.path.rmdir()
    assert "Could not list what is in folder" in find_strays({"folder": folder}, []).problems[0]


def test_a_format_1_ledger_opens(tmp_path):
    (tmp_path / "entries.jsonl").write_text(
        '\n{"op": "run", "format_version": 1, "target": "/t.yaml"}'
        '\n{"op": "create", "driver": "cluster", "scope": "https://c", "kind": "Job", "name": "j", '
        '"ref": {"path": "/p"}, "holder": "ab12", "usd_per_hour": 0, "gpus": 0, "key": "k", "at": 1.0}'
    )
    ledger = Ledger("run", tmp_path)
    assert ledger.outstanding() == [
        LedgerEntry("cluster", "https://c", "Job", "j", {"path": "/p"}, "ab12", key="k", at=1.0)
    ]
    assert str(ledger.target_file) == "/t.yaml"
