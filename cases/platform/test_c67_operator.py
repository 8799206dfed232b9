from harness.core import Need, case, record, step
from harness.kube import Program, Trainer


@case(
    "C67",
    title="The training operator refuses a bad job, and mends a damaged one",
    needs=[Need.PODS],
    creates=["JobSet"],
    seconds=12,
    required_in=["ai-conformance"],
    opt_in="cluster.platform_services",
)
def test_operator(trainer: Trainer) -> None:
    """Its webhook refuses a TrainJob whose runtime does not exist. When a running job's JobSet is deleted,
    it makes another or says that the job failed: the job is never left looking alive."""
    with step("Its webhook refuses a job with no runtime"):
        record("webhook_said", trainer.refusal_by_webhook())

    with step("A good job runs"):
        job = trainer.submit(Program())
        pod = job.wait_running()

    with step("When its JobSet is deleted, the job is mended or Failed", metric="time_to_mend"):
        record("after_damage", job.delete_jobset_and_wait(pod))
