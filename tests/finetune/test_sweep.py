"""What a killed run leaves is found and removed, and nothing else is."""

import shutil
import time

import pytest

from harness.core.ownership.ledger import LedgerEntry
from harness.core.ownership.names import Owner, new_run_id, owned_name
from harness.core.paths import FIXTURES
from harness.core.target import load_target
from harness.finetune.driver import KIND, FinetuneDriver


def look_alikes():
    ours = owned_name(Owner(new_run_id(), 1), "abcd-run")
    wrong_check = ours[:12] + ("a" if ours[12] != "a" else "b") + ours[13:]
    unexpired = owned_name(Owner(new_run_id(), time.time() + 3600), "abcd-run")
    return [wrong_check, f"copy-of-{ours}", unexpired, "mlc-run", None]


@pytest.mark.parametrize("ledger", ["kept", "lost"])
def test_sweep_after_kill_9(mlconform, service, tmp_path, ledger):
    foreign = {service.add_run(name) for name in look_alikes()}
    endless = tmp_path / "endless.toml"
    endless.write_text((FIXTURES / "finetune" / "full.toml").read_text().replace("steps = 2", "steps = 1000"))
    expiry = 0.001 if ledger == "lost" else 3600
    target = service.target_file(finetune={"full_config": str(endless)}, timeouts={"expiry": expiry})
    env = {"MLCONFORM_STATE": str(tmp_path / "state")}
    running = mlconform.start("run", "C41", "--target", target, env=env)
    while len(service.runs()) == len(foreign):
        assert running.process.poll() is None, running.wait().output
        time.sleep(0.05)

    assert mlconform("sweep", "--yes", "--target", target, env=env).code == 0
    assert len(service.runs()) == len(foreign) + 1, "a live run was swept"

    running.process.kill()
    running.wait()
    if ledger == "lost":
        shutil.rmtree(tmp_path / "state")
    swept = mlconform("sweep", "--yes", "--target", target, env=env)
    assert swept.code == 0, swept.output
    assert "removed 1 of 1" in swept.stdout, swept.output
    assert {run["id"] for run in service.runs()} == foreign


def test_a_run_whose_id_was_never_saved_is_found_by_name_on_any_page(service):
    name = owned_name(Owner(new_run_id(), 1), "abcd-run")
    ours = service.add_run(name)
    foreign = {service.add_run(f"{name}x".upper()) for _ in range(50)}
    driver = FinetuneDriver(load_target(service.target_file()))
    assert [found.entry.ref for found in driver.find()] == [{"id": ours}]
    driver.remove(LedgerEntry("finetune", driver.section.url, KIND, name, {"team": None}))
    assert {run["id"] for run in service.runs()} == foreign
    driver.end()
