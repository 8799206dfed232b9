from harness.core import case, record, step
from harness.kube import Recipe, SharedVolume, TrainingJobs


@case(
    "C6",
    title="A suspended job stops, and resumes from its checkpoint",
    seconds=14,
    required_in=["cluster", "acceptance"],
    for_each_kind="job",
)
def test_suspend_resume(jobs: TrainingJobs, volume: SharedVolume) -> None:
    """Suspend takes the pods away; resume continues where the checkpoint is."""
    recipe = Recipe(checkpoints=volume)

    with step("Training saves a checkpoint"):
        volume.open()
        job = jobs.submit(recipe)
        first = job.wait_saving()

    with step("Suspend stops its pods", metric="time_to_suspend"):
        job.set_suspended(True)
        first.wait_stopped()
        saved = record("checkpoint_step", volume.newest_complete_checkpoint(first))
        job.holds_no_pod()

    with step("Resume continues from the checkpoint", metric="time_to_resume"):
        job.set_suspended(False)
        second, resumed = job.wait_resumed(replacing=first)
        job.expect_resume(record("resume_step", resumed), saved)

    with step("Training ends as if it had never stopped"):
        result = job.finish(second)
        job.expect_weights(result.digest, recipe.uninterrupted_digest(result.step))
