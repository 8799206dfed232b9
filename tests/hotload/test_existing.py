from collections import Counter
from itertools import groupby

from harness.core.names import owner_of


def test_cases_take_turns_and_only_the_last_chain_stays(mlconform, lab, driver, foreign_deployment):
    theirs = foreign_deployment()
    target = {
        "spending": None,
        "hotload": {"request": None, "deployment": {"id": theirs.id, "disposable": True}},
    }
    before = Counter(lab.control("hotload", "counts"))

    ran = mlconform("run", "C30", "C35", "C37", "C39", "-n", "3", target=target)

    verdicts = [case["verdict"] for case in ran.report["cases"]]
    assert (ran.code, verdicts) == (0, ["skip", "pass", "pass", "pass"]), ran.output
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
