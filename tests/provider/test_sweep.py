"""What is left when a run is killed."""

import shutil

import pytest

from harness.core.ownership.ledger import Ledger
from harness.core.target.policy import Deadline
from harness.core.waiting import poll

PATIENCE = Deadline("the test", 90)


def entries_of(driver, run_id):
    return [found for found in driver.find() if found.owner.run_id == run_id]


@pytest.mark.parametrize(
    ("variant", "ledger"),
    [
        ("runpod", "kept"),
        ("vast", "lost"),
        pytest.param("runpod", "lost", marks=pytest.mark.full),
        pytest.param("vast", "kept", marks=pytest.mark.full),
    ],
)
def test_sweep_removes_a_killed_run_and_spares_a_live_one(rig, mlconform, meters, variant, ledger):
    live = rig(variant)
    live.driver.begin(live.case_run.run)
    survivor = live.prepare()
    survivor.queue()

    other = "vast" if variant == "runpod" else "runpod"
    changes = {"provider": {other: None}, "timeouts": {"provider": {"lease": 2, "silence": 60}}}
    running = mlconform.start("run", "C54", target=changes)
    run_id = running.until("Run ").split()[1].rstrip(":")
    poll("the run to rent", lambda: meters(run_id), bool, PATIENCE)
    running.process.kill()
    running.wait()
    elsewhere = {}
    if ledger == "lost":
        shutil.rmtree(Ledger(run_id).folder)
        # The sweep sees no ledger at all, so the live run too has only its lease to speak for it.
        elsewhere = {"MLCONFORM_STATE": str(running.out / "no-state")}
        lapsed = lambda found: all(item.alive is False for item in found)  # noqa: E731
        poll("the lease to lapse", lambda: entries_of(live.driver, run_id), lapsed, PATIENCE)

    swept = mlconform("sweep", "--yes", target={}, env=elsewhere)
    assert swept.code == 0, swept.output
    assert [row["running"] for row in meters(run_id)] == [False]
    assert entries_of(live.driver, run_id) == []
    assert survivor.listed()
    assert len(entries_of(live.driver, live.case_run.run.id)) == 3


def test_a_listing_that_fails_is_not_an_empty_one(stand_ins, lab, mlconform):
    with lab.switch("provider", "listing-down"):
        swept = mlconform("sweep", target={"provider": {"runpod": None}})
    assert swept.code == 3
    assert "server_error" in swept.stdout
