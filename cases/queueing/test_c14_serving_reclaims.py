from harness.core import Need, case, expect, record, step
from harness.kube import Queues, Recipe, Serving, SharedVolume, TrainingJobs


@case(
    "C14",
    title="A served model reclaims quota from training",
    needs=[Need.ACCELERATOR],
    accelerators=1,
    seconds=18,
    required_in=["acceptance"],
    optional_in=["cluster"],
    for_each_kind="serving",
)
def test_serving_reclaims(queues: Queues, jobs: TrainingJobs, volume: SharedVolume, serving: Serving) -> None:
    """A predictor takes the accelerator that training borrowed, answers, and gives it back when deleted."""
    recipe = Recipe(checkpoints=volume)

    with step("Training saves a checkpoint on borrowed quota"):
        inference, training = queues.owner_and_borrower(accelerators=1)
        job, first = jobs.start_saving(recipe, training)

    with step(
        "The predictor's pod goes through its queue", formerly="The predictor's pod goes through Kueue"
    ):
        model = serving.publish(volume, "model")
        service = serving.deploy(volume, model, queue=inference, priority=1000)
        service.wait_queued()

    with step("It reclaims the quota", metric="time_to_evict"):
        job.wait_preempted(because="reclaim")
        first.wait_stopped()
        saved = record("checkpoint_step", volume.newest_complete_checkpoint(first))

    with step("It answers", metric="time_to_serve"):
        service.wait_ready()
        service.wait_serving(model)
        inference.wait_using(1)

    if service.size > 1:
        with step("A second group, of which only a part would fit, starts no pod"):
            second = serving.deploy(volume, model, queue=inference, priority=1000)
            record("held_back_because", second.wait_held_back())
            second.delete()

    with step("Deleting it returns all of its quota"):
        service.delete()
        inference.wait_empty()

    with step("Training resumes from its checkpoint", metric="time_to_resume"):
        _, resumed = job.wait_resumed(replacing=first)
        expect("The step that it resumed from", record("resume_step", resumed), saved)
