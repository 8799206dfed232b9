from harness.core import Need, case, expect, record, step
from harness.kube import Queues, TrainingJobs
from harness.kube.training.bucket_checkpoints import BucketCheckpoints


@case(
    "C28",
    title="Preempted training resumes from S3",
    needs=[Need.ACCELERATOR],
    accelerators=1,
    seconds=15,
    opt_in="cluster.resume.storage",
)
def test_checkpoints_in_s3(queues: Queues, jobs: TrainingJobs, bucket_checkpoints: BucketCheckpoints) -> None:
    """C12 with no shared volume. The preemption cuts an upload, and training does not resume from that."""
    bucket = bucket_checkpoints

    with step("Training on borrowed quota saves checkpoints in the bucket"):
        inference, training = queues.owner_and_borrower(accelerators=1)
        job = jobs.submit(bucket.program(), queue=training, priority=10, accelerator=True)
        first = job.wait_running()
        bucket.wait_filled(first)

    with step("Inference reclaims its quota in the middle of an upload", metric="time_to_evict"):
        bucket.tell("stall")
        cut = record("torn_step", first.wait_event("stalled", "an upload to be half done").step)
        preemptor = inference.occupy(priority=1000)
        job.wait_preempted(because="reclaim")
        first.wait_gone()
        preemptor.wait_running()

    with step("The bucket keeps nothing of the upload that was cut"):
        bucket.require_torn(cut)
        saved = record("checkpoint_step", bucket.newest_complete())

    with step("A new pod resumes from the newest complete checkpoint", metric="time_to_resume"):
        preemptor.release()
        second = job.wait_running(replacing=first)
        expect("The step that it resumed from", record("resume_step", second.wait_resumed().step), saved)

    with step("Training ends as if it had never stopped"):
        bucket.tell("finish")
        result = second.wait_event("finished", "training to finish")
        expect(
            "The weights' digest", record("digest", result.digest), bucket.uninterrupted_digest(result.step)
        )
