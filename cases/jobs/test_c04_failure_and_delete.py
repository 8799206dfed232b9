from harness.core import Need, case, expect, step
from harness.kube import Program, Queues, TrainingJobs


@case(
    "C4",
    title="A failing job is Failed, and a deleted one leaves nothing",
    needs=[Need.PODS],
    seconds=8,
    required_in=["cluster", "acceptance", "ai-conformance"],
    for_each_kind="job",
)
def test_failure_and_delete(queues: Queues, jobs: TrainingJobs) -> None:
    """A crash is reported as Failed. Deleting a running job removes its pods, its Workload and all between."""
    with step("Two jobs start", formerly="Two TrainJobs start"):
        queue = queues.any()
        doomed = jobs.submit(Program(env={"EXIT_CODE": "3"}), name="failing", queue=queue)
        job = jobs.submit(Program(), queue=queue)
        job.wait_running()

    with step("The one whose payload fails ends as Failed"):
        expect("The job's ending", doomed.wait_ended(), "Failed")
        assert doomed.exit_codes() == [3], f"It failed for another reason: {doomed.describe()}"

    with step("Deleting the running one removes all that it made", metric="time_to_delete"):
        expect("What it had while it ran", job.delete_and_wait(), job.kinds)
