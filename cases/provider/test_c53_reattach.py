import signal

from harness.core import case, expect, record, step
from harness.provider import Jobs
from harness.provider.reattach.clients import JobClients


@case(
    "C53",
    title="A job survives its client's crash",
    accelerators=1,
    seconds=4,
    required_in=["hosted", "acceptance"],
)
def test_reattach(gpu_jobs: Jobs) -> None:
    """The client that submitted a job is killed. Another picks the job up, and nothing is paid for twice."""
    job = gpu_jobs.prepare()
    clients = JobClients(gpu_jobs, job)

    with (
        step("The first client submits the job, and is killed while it trains"),
        clients.submitting() as first,
    ):
        before = first.wait_heartbeat()
        record("first_client_pid", first.pid)
        expect("The first client's exit status", first.kill(), -signal.SIGKILL)

    with (
        step("A new process reattaches from the saved handle", metric="reattach"),
        clients.reattaching() as second,
    ):
        record("second_client_pid", second.pid)
        second.wait_heartbeat()
        job.release()
        result = second.wait_output()

    with step("The job ran once"):
        expect("The executions of the job", job.executions(), [before.execution])
        expect("The number of resources rented for it", len(job.listed()), 1)

    with step("The result is that of the job which the first client saw"):
        expect("The execution that the result names", result["execution"], before.execution)
        expect("The trained model's answer", result["answer"], job.lesson)
