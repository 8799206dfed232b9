from harness.core import Need, case, record, step
from harness.kube import Queues, Recipe, SharedVolume, TrainingJobs


@case(
    "C12",
    title="Preempted training resumes from its checkpoint",
    needs=[Need.ACCELERATOR],
    accelerators=1,
    seconds=13,
    required_in=["smoke", "cluster", "acceptance"],
    for_each_kind="job",
)
def test_preempt_then_resume(queues: Queues, jobs: TrainingJobs, volume: SharedVolume) -> None:
    """Inference takes back the quota that it lent; training still ends bit-exact."""
    recipe = Recipe(checkpoints=volume, save_every=10)

    with step("Two queues share a cohort"):
        volume.request()
        inference, training = queues.owner_and_borrower(accelerators=1)
        draft = jobs.draft(recipe, queue=training, priority=10, accelerator=True)

    with step("Training is admitted on borrowed quota", metric="time_to_admit"):
        job = draft.submit()
        job.wait_admitted()
        training.wait_using(1, borrowed=1)

    with step("A complete checkpoint is on the volume"):
        first = job.wait_saving()

    with step("Inference reclaims its quota"):
        preemptor = inference.occupy(priority=1000)
        record("preemption_reason", job.wait_preempted(because="reclaim").reason)
        stopped = first.wait_stopped(or_until=preemptor.is_running)
        record("stop_signal", stopped.signal)
        saved = record("checkpoint_step", volume.newest_complete_checkpoint(first))

    with step("The preemptor runs"):
        times = job.wait_replaced(first, by=preemptor)
        record("time_to_evict", times.evicted)
        record("time_to_stop", times.stopped)
        record("time_to_start_preemptor", times.preemptor_started)

    with step("A new pod resumes from the newest checkpoint", metric="time_to_resume"):
        preemptor.release()
        first.wait_gone()
        second, resumed = job.wait_resumed(replacing=first)
        record("nodes", f"{first.node}, then {second.node}")
        job.expect_resume(record("resume_step", resumed), saved)

    with step("Training ends as if it had never stopped"):
        lost = record("steps_lost", record("stopped_step", stopped.step) - saved)
        assert 0 <= lost <= recipe.save_every
        result = job.finish(second)
        uninterrupted = record("uninterrupted_digest", recipe.uninterrupted_digest(result.step))
        job.expect_weights(record("digest", result.digest), uninterrupted)
