from harness.core import case, expect, record, step
from harness.provider import Cause, Jobs
from harness.provider.checks.hanging_job import HangingJob


@case(
    "C54",
    title="A stalled job is noticed, and a slow one is left alone",
    accelerators=1,
    seconds=11,
    required_in=["hosted", "acceptance"],
)
def test_stall(gpu_jobs: Jobs) -> None:
    """A job beats slowly for longer than the stall limit, then hangs. Only the hang counts as a stall."""
    job = HangingJob(gpu_jobs)

    with step("A job whose heartbeat stops is judged stalled"):
        verdict, quiet = job.submit()
        expect(f"The verdict ({verdict.detail})", verdict.failure, Cause.STALLED)

    with step("It was not judged stalled while it was only slow"):
        assert job.reached_last_beat, f"It was given up between two heartbeats: {verdict.detail}"
        assert record("stall_after_submit", round(quiet, 2)) >= job.limit.seconds

    with step("After a reattach the same rule gives the same verdict"):
        again, quiet = job.reattach()
        expect(f"The verdict ({again.detail})", again.failure, Cause.STALLED)
        expect("The limit that it was judged by", again.limit, verdict.limit)
        assert record("stall_after_reattach", round(quiet, 2)) >= job.limit.seconds
