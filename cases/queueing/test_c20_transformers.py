from harness.core import Need, case, record, step
from harness.kube import Cluster, Queues, Recipe, SharedVolume, TrainingJobs
from harness.kube.pods.computing import expect_restored, expect_uninterrupted


@case(
    "C20",
    title="Preempted Hugging Face training resumes with its optimizer",
    needs=[Need.ACCELERATOR, Need.TORCH],
    prefers=[Need.DEVICE],
    accelerators=1,
    seconds=45,
    optional_in=["cluster", "acceptance"],
)
def test_transformers(cluster: Cluster, queues: Queues, jobs: TrainingJobs, volume: SharedVolume) -> None:
    """C12 with the `transformers` Trainer: weights, optimizer and scheduler all come back."""
    recipe = Recipe(checkpoints=volume, save_every=10, transformers=True)

    with step("Training saves a checkpoint on borrowed quota"):
        inference, training = queues.owner_and_borrower(accelerators=1)
        job, first = jobs.start_saving(recipe, training)

    with step("Inference reclaims its quota", metric="time_to_evict"):
        preemptor = inference.occupy(priority=1000)
        saved = record("checkpoint_step", job.wait_reclaimed_by(preemptor, first))

    with step("A new pod restores the step, the optimizer and the scheduler", metric="time_to_resume"):
        preemptor.release()
        second = job.wait_running(replacing=first)
        resumed = second.wait_resumed()
        record("resume_step", resumed.step)
        expect_restored(resumed, saved)

    with step("Training ends as if it had never stopped"):
        assert record("steps_lost", first.wait_stopped().step - saved) <= recipe.save_every
        result = job.finish(second)
        record("largest_difference", result.difference)
        expect_uninterrupted(
            result, record("device", resumed.device), has_device=cluster.case.has(Need.DEVICE)
        )
