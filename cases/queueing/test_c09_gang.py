from harness.core import Need, case, record, step
from harness.kube import Program, Queues, TrainingJobs


@case(
    "C9",
    title="A gang starts whole or not at all",
    needs=[Need.ACCELERATOR],
    accelerators=2,
    seconds=10,
    required_in=["cluster", "acceptance", "ai-conformance"],
    for_each_kind="job",
)
def test_gang(queues: Queues, jobs: TrainingJobs) -> None:
    """With room for one of its two pods, a job gets neither. With room for both, it gets both."""
    with step("Other work leaves room for half of the gang"):
        queue = queues.make("team", accelerators=2)
        holder = queue.occupy("holder")
        holder.wait_running()

    with step("No part of the gang starts"):
        gang = jobs.submit(Program(), queue=queue, accelerator=True, nodes=2)
        record("held_back_because", gang.wait_held_back())

    with step("It starts whole once all of it fits", metric="time_to_start"):
        holder.release()
        gang.wait_all_running(2)
        queue.wait_using(2)
