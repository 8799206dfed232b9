from harness.core import Need, case, expect, record, step
from harness.provider import Jobs
from harness.provider.checks.scaling import WorkerPool


@case(
    "C58",
    title="An idle endpoint scales to zero and wakes again",
    needs=[Need.PROVIDER_SCALE_TO_ZERO],
    accelerators=1,
    seconds=5,
    optional_in=["hosted", "acceptance"],
)
def test_scale_to_zero(gpu_jobs: Jobs) -> None:
    """No GPU is paid for between jobs, and the next job still runs."""
    first = gpu_jobs.prepare("first")

    with step("A job runs on a worker, and completes"):
        first.start()
        pool = WorkerPool(gpu_jobs, first)
        pool.wait_running()
        first.finish()

    with step("Once idle, no worker is running or starting", metric="scale_down"):
        idle = record("idle_workers", pool.wait_empty().idle)

    if idle and (meter := pool.meter("A worker that stays listed as idle is not billed")):
        with step("A worker that stays listed as idle is not billed"):
            pool.expect_unbilled(meter)

    with step("The next job starts a worker", metric="wake"):
        second = pool.enqueue("second")
        second.start()
        pool.wait_running()

    with step("That job completes"):
        expect("The trained model's answer", second.finish()["answer"], second.lesson)
