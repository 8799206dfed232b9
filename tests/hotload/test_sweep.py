import shutil

import pytest

from harness.core.ownership.ledger import all_ledgers
from harness.core.ownership.names import Owner, new_run_id, owned_name


@pytest.mark.parametrize("ledger", ["kept", "lost"])
def test_sweep_clears_a_killed_run_and_spares_look_alikes(
    mlconform, driver, platform, foreign_deployment, ledger
):
    look_alike = "mlc-abcdefghi-00000001"
    foreign_deployment(look_alike)
    platform.s3.put_object(Bucket=platform.bucket, Key=f"hotload/{look_alike}-a1/config.json", Body=b"{}")
    before, others = platform.contents(), {one.run_id for one in all_ledgers()}

    running = mlconform.start("run", "C34", target={})
    running.until("The rollback from the full snapshot completes")
    running.process.kill()
    running.wait()
    (dead,) = [one for one in all_ledgers() if one.run_id not in others]
    snapshot = next(entry for entry in dead.outstanding() if entry.kind == "snapshot")
    assert snapshot.ref["hot_loads"][0] in [load.id for load in driver.service.loads(deployment_of(dead))]
    platform.s3.create_multipart_upload(Bucket=platform.bucket, Key=f"hotload/{snapshot.name}/large")
    assert {entry.split()[0] for entry in platform.contents() - before} == {
        "gateway",
        "deployment",
        "object",
        "upload",
    }

    if ledger == "lost":
        shutil.rmtree(dead.folder)
    swept = mlconform("sweep", "--yes", *(["--run", dead.run_id] if ledger == "lost" else []), target={})
    assert swept.code == 0, swept.output
    assert platform.contents() == before
    assert not dead.folder.exists()


def deployment_of(ledger):
    return next(entry.ref["id"] for entry in ledger.outstanding() if entry.kind == "deployment")


def test_an_upload_that_never_became_an_object_is_found(driver, platform):
    name = owned_name(Owner(new_run_id(), 1), "a1")
    platform.s3.create_multipart_upload(Bucket=platform.bucket, Key=f"hotload/{name}/large")
    (found,) = [one for one in driver.find() if one.entry.name == name]
    driver.remove(found.entry)
    assert not any(name in entry for entry in platform.contents())
