from harness.core import case, not_checked, record, step
from harness.kube import Queues, SharedVolume
from harness.kube.operators.trainer.own_job import require_same_state
from harness.kube.operators.trainer.own_training import OwnTraining


@case(
    "C21",
    title="Your own runtime resumes after a preemption",
    seconds=20,
    optional_in=["cluster", "acceptance"],
)
def test_own_runtime(queues: Queues, own_training: OwnTraining, volume: SharedVolume) -> None:
    """C12 with the user's own runtime or image, judged by what it writes and not by what it logs."""
    with step("The runtime saves a checkpoint on borrowed quota"):
        record("accelerators", own_training.lease_accelerators())
        inference, training = queues.owner_and_borrower(*own_training.quota())
        inference.unit = own_training.one_pod
        job = own_training.submit("own", volume, training, priority=10)
        own_training.list_what_is_left_out()
        first = job.wait_training()
        job.wait_saved_twice(first)

    with step("Inference reclaims its quota", metric="time_to_evict"):
        preemptor = inference.occupy(priority=1000)
        job.wait_preempted(because="InCohortReclamation")
        first.wait_gone()
        preemptor.wait_running()
        saved = record("checkpoint_step", job.left_at(first))

    with step("A new pod resumes from the newest checkpoint", metric="time_to_resume"):
        preemptor.release()
        second = job.wait_training(replacing=first)
        following = record("next_checkpoint_step", job.wait_next_checkpoint(second, after=saved))
        record("resume_step", job.claimed_step(second) or saved)

    with step("Training goes on from there"):
        job.wait_further(second, saved, following)

    if not own_training.settings.state_pattern:
        not_checked(
            "The weights",
            "Set cluster.own_runtime.state_pattern to compare them with an uninterrupted run's.",
        )
        return

    with step("Its state is that of an uninterrupted run"):
        resumed = job.wait_states(second, after=saved)
        job.delete_and_wait()
        fresh = own_training.submit("ref", volume, training, priority=10)
        reference = fresh.wait_state_of(fresh.wait_training(), max(resumed, default=0))
        tolerance = own_training.settings.state_tolerance
        record("compared_step", require_same_state(job.states(first), resumed, reference, tolerance))
