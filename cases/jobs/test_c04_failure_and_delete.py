from harness.core import Need, case, expect, step
from harness.kube import Program, Queues, Trainer


@case(
    "C4",
    title="A failing TrainJob is Failed, and a deleted one leaves nothing",
    needs=[Need.PODS],
    seconds=8,
    required_in=["cluster", "acceptance", "ai-conformance"],
)
def test_failure_and_delete(queues: Queues, trainer: Trainer) -> None:
    """A crash is reported as Failed. Deleting a running TrainJob removes its JobSet, pods and Workload."""
    with step("Two TrainJobs start"):
        queue = queues.any()
        doomed = trainer.submit(Program(env={"EXIT_CODE": "3"}), name="failing", queue=queue)
        job = trainer.submit(Program(), queue=queue)
        job.wait_running()

    with step("The one whose payload fails ends as Failed"):
        expect("The TrainJob's ending", doomed.wait_ended(), "Failed")
        assert doomed.exit_codes() == [3], f"It failed for another reason: {doomed.describe()}"

    with step("Deleting the running one removes all that it made", metric="time_to_delete"):
        removed = job.delete_and_wait()
        assert removed == ["TrainJob", "JobSet", "Pod", *(["Workload"] if job.queued else [])]
