from harness.core import Need, case, record, step
from harness.kube import Program, Queues, TrainingJobs


@case(
    "C8",
    title="A job over quota waits, then runs",
    needs=[Need.ACCELERATOR],
    accelerators=1,
    seconds=10,
    required_in=["smoke", "cluster", "acceptance"],
    for_each_kind="job",
)
def test_quota(queues: Queues, jobs: TrainingJobs) -> None:
    """A job gets no pod while its queue is full, and runs once the quota is free."""
    with step("Other work fills the queue"):
        queue = queues.make("team", accelerators=1)
        holder = queue.occupy("holder")
        holder.wait_running()

    with step("A job over quota gets no pod"):
        job = jobs.submit(Program(), queue=queue, accelerator=True)
        record("held_back_because", job.wait_held_back())

    with step("It runs once the quota is free", metric="time_to_start"):
        holder.release()
        job.wait_running()
