from harness.core import case, record, step
from harness.kube import OwnTraining, Queues, SharedVolume


@case(
    "C21",
    title="Your own runtime resumes after a preemption",
    seconds=40,
    optional_in=["cluster", "acceptance"],
)
def test_own_runtime(queues: Queues, own_training: OwnTraining, volume: SharedVolume) -> None:
    """The user's own job is preempted three times, and every rank is judged by what it writes and logs next."""

    def preempt_and_resume() -> None:
        preemptor = inference.occupy(priority=1000)
        job.wait_stopped()
        preemptor.release()
        job.wait_next_checkpoint()
        job.wait_further()

    with step("The runtime saves a checkpoint on borrowed quota"):
        record("accelerators", own_training.lease_accelerators())
        record("ranks", own_training.nodes)
        inference, training = queues.owner_and_borrower(*own_training.quota())
        inference.unit = own_training.one_pod
        job = own_training.submit("own", volume, training, priority=10)
        job.wait_saved_twice()

    with step("Inference reclaims its quota", metric="time_to_evict"):
        preemptor = inference.occupy(priority=1000)
        record("checkpoint_step", job.wait_stopped())
        preemptor.wait_running()

    with step("A new pod resumes from the newest checkpoint", metric="time_to_resume"):
        preemptor.release()
        record("next_checkpoint_step", job.wait_next_checkpoint())
        record("resume_step", job.resumed_from())

    with step("Training goes on from there"):
        job.wait_further()

    with step("It resumes after a kill in the middle of a save"):
        job.freeze_in_a_save()
        preempt_and_resume()

    with step("It resumes after a kill once its step has gained a digit"):
        job.freeze_after_a_new_digit()
        preempt_and_resume()

    if own_training.settings.state_pattern:
        with step("Its state is that of an uninterrupted run"):
            job.delete_and_wait()
            fresh = own_training.submit("ref", volume, training, priority=10)
            record("compared_step", job.require_states_of(fresh))
