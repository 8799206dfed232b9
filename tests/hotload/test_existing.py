from collections import Counter
from itertools import groupby

import pytest

from harness.core.ownership.ledger import Ledger, LedgerEntry
from harness.core.ownership.names import new_run_id, owner_of


def test_cases_take_turns_and_only_the_last_chain_stays(mlconform, lab, driver, foreign_deployment):
    theirs = foreign_deployment()
    target = {
        "spending": None,
        "hotload": {"request": None, "deployment": {"id": theirs.id, "disposable": True}},
    }
    before = Counter(lab.control("hotload", "counts"))

    ran = mlconform("run", "C30", "C35", "C37", "C39", "-n", "3", target=target)

    verdicts = [case["verdict"] for case in ran.report["cases"]]
    assert ran.code == 0, ran.output
    assert verdicts == ["skip", "pass", "pass", "pass"], ran.output
    assert len(ran.case("C39")["not_checked"]) == 1
    assert (Counter(lab.control("hotload", "counts")) - before).keys() == {"hot-load"}
    history = driver.service.loads(theirs.id)
    assert len(list(groupby(load.identity.split("-")[3] for load in history))) == 3
    assert driver.bucket.folders() == set(history[0].chain)
    warnings = " ".join(warning for case in ran.report["cases"] for warning in case["warnings"])
    assert all(identity in warnings for identity in history[0].chain)

    # A sweep spares the chain too, even with a target that no longer names the deployment.
    swept = mlconform("sweep", "--yes", "--run", owner_of(history[0].identity).run_id, target={})
    assert swept.code == 0
    assert driver.bucket.folders() == set(history[0].chain)
    assert driver.service.deployment(theirs.id).ready

    # Nor does it claim to have removed the chain when a killed run's ledger lists it.
    dead = Ledger(new_run_id())
    dead.begin(None)
    dead.add(LedgerEntry("hotload", driver.bucket.scope, "snapshot", history[0].identity, {"shared": True}))
    dead.release()
    swept = mlconform("sweep", "--yes", "--run", dead.run_id, target={})
    assert "it stays" in swept.stdout, swept.output
    assert "removed 0 of 0" in swept.stdout, swept.output
    assert driver.bucket.folders() == set(history[0].chain)
    assert not dead.folder.exists()


@pytest.mark.full
def test_a_deployment_that_another_machine_has_claimed_is_left_alone(
    mlconform, driver, foreign_deployment, tmp_path
):
    theirs = foreign_deployment()
    target = {"hotload": {"request": None, "deployment": {"id": theirs.id, "disposable": True}}}
    elsewhere = {"MLCONFORM_STATE": str(tmp_path / "another-machine")}
    assert mlconform("run", "C32", "--keep", target=target, env=elsewhere).code == 0
    loads = driver.service.loads(theirs.id)

    ran = mlconform("run", "C32", target=target)

    assert "on another machine, is using deployment" in ran.case("C32")["reason"]
    assert driver.service.loads(theirs.id) == loads
