"""The projection against a simulation that knows no formula."""

import random

import pytest

from harness.kube.recovery.goodput import projected
from harness.kube.training.keys import Goodput


def simulated(interval, save, restart, between_failures, failures=20_000):
    """Between two failures a job restarts, and then keeps only what it has trained and saved."""
    spans = [random.Random(seed).expovariate(1 / between_failures) for seed in range(failures)]
    kept = sum(max(0, span - restart) // (interval + save) * interval for span in spans)
    return kept / sum(spans)


@pytest.mark.parametrize(
    ("interval", "save", "resume", "restore", "hours"),
    [(1800, 30, 20, 0, 7.9), (600, 120, 400, 300, 3), (4 * 3600, 60, 90, 0, 2), (60, 5, 1800, 600, 1)],
)
def test_the_projection_agrees_with_a_simulation_of_failures(interval, save, resume, restore, hours):
    keys = {"checkpoint_every": interval, "save_takes": save, "restore_takes": restore}
    found = projected(Goodput(accelerators=100, hours_between_failures=hours, **keys), resume)
    seen = {
        one: simulated(one, save, resume + restore, hours * 3600)
        for one in (interval, found.best_interval / 2, found.best_interval, found.best_interval * 2)
    }
    assert found.goodput == pytest.approx(seen[interval], abs=0.01)
    assert found.best_goodput == pytest.approx(seen[found.best_interval], abs=0.01)
    assert max(seen, key=seen.get) == found.best_interval
    assert found.accelerator_hours_lost == pytest.approx((1 - seen[interval]) * 100 * 730, abs=730)


def test_the_usual_failure_rate_goes_with_the_size():
    stated = Goodput(accelerators=2048, checkpoint_every="30m", hours_between_failures=3.95)
    assert projected(Goodput(accelerators=2048, checkpoint_every="30m"), 10) == projected(stated, 10)


def test_a_job_that_never_reaches_a_checkpoint_trains_nothing():
    job = Goodput(accelerators=1, checkpoint_every="100d", save_takes="9d", hours_between_failures=0.001)
    assert projected(job, 10).goodput == 0
