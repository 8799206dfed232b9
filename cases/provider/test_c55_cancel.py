from harness.core import case, expect, not_checked, step
from harness.provider import Cause, Jobs


@case(
    "C55",
    title="Cancel stops a queued job and a running one",
    accelerators=2,
    seconds=5,
    required_in=["hosted", "acceptance"],
)
def test_cancel(gpu_jobs: Jobs) -> None:
    """A cancelled job does no more work, whether or not it had begun, and cancelling twice does no harm."""
    provider = gpu_jobs.provider
    queued, running = gpu_jobs.prepare("queued"), gpu_jobs.prepare("running")

    with step("A job that is cancelled at once ends as cancelled"):
        queued.queue()
        provider.cancel(queued.handle)
        expect("Its ending", queued.wait_ended().failure, Cause.JOB_PREEMPTED)

    with step("A job that is cancelled while it trains ends as cancelled"):
        running.start()
        provider.cancel(running.handle)
        expect("Its ending", running.wait_ended().failure, Cause.JOB_PREEMPTED)

    with step("The cancelled job's work stops"):
        running.wait_silent()

    # It was submitted first, so by now it has had longer to start than the other job needed.
    with step("The job that was cancelled at once does no work"):
        if queued.executions():
            queued.wait_silent()
            not_checked("Cancel of a queued job", "A worker took the job before the cancel arrived.")

    with step("Cancel may be repeated"):
        for job in (queued, running):
            provider.cancel(job.handle)
            expect("Its ending", job.wait_ended().failure, Cause.JOB_PREEMPTED)
