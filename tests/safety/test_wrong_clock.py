"""The runner's clock is a day out, and the platform's is right."""

import pytest

from tests.kube.helpers import QUICK, run_id_of

DAY = 86400
HOTLOAD = {"cluster": None, "finetune": None, "provider": None}


@pytest.fixture
def clock(tmp_path):
    """The environment of a command, workers included, on a machine of its own whose clock is so far out."""

    def variables(seconds):
        folder = tmp_path / f"clock{seconds}"
        folder.mkdir(exist_ok=True)
        travel = f"import time, time_machine\ntime_machine.travel(time.time() + {seconds}).start()\n"
        (folder / "sitecustomize.py").write_text(travel)
        return {"PYTHONPATH": str(folder), "MLCONFORM_STATE": str(folder / "state")}

    return variables


@pytest.mark.parametrize(("runner", "sweeper"), [(0, DAY), pytest.param(-DAY, 0, marks=pytest.mark.full)])
def test_sweep_spares_a_live_hosted_run(mlconform, lab, lab_with, clock, runner, sweeper):
    lab_with("hotload")
    with lab.switch("hotload", "serves-after-delete"):  # holds the case at its last step
        running = mlconform.start("run", "C30", "--repeat=2", "-n2", target=HOTLOAD, env=clock(runner))
        run_id = run_id_of(running)
        for _ in range(2):
            running.until("After delete its gateway no longer answers")
        swept = mlconform("sweep", "--yes", target=HOTLOAD, env=clock(sweeper))
        running.process.terminate()
        assert running.wait().report["leftovers"] == []
    mine = [line for line in swept.stdout.splitlines() if line.startswith(run_id)]
    assert len(mine) == 2, swept.output
    for line in mine:
        assert "its run may be live" in line


@pytest.mark.lab
@pytest.mark.full
@pytest.mark.parametrize("seconds", [-DAY, DAY])
def test_a_case_passes_or_blames_the_clock(mlconform, lab_with, clock, seconds):
    lab_with("hotload", "finetune", "provider")
    ran = mlconform("run", "C12", "C30-C32", "C40", "C52", "-n4", target=QUICK, env=clock(seconds))
    signed = ["C31", "C32", "C52[runpod]", "C52[vast]"]  # S3 takes no request that is dated so far out
    expected = dict.fromkeys(["C12", "C30", "C40"], "pass") | dict.fromkeys(signed, "error")
    assert ran.verdicts == expected, ran.output
    assert ran.report["leftovers"] == [], ran.output
    for name in signed:
        assert "Set this machine's clock" in ran.case(name)["reason"]
        assert "keys" not in ran.case(name)["reason"]
