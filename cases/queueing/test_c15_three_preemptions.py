from harness.core import Need, case, expect, record, step
from harness.kube import Pod, Pods, Program, Queues, Recipe, SharedVolume, TrainingJobs


@case(
    "C15",
    title="Training survives three preemptions, a torn save and a move",
    needs=[Need.ACCELERATOR, Need.TWO_NODES],
    accelerators=1,
    seconds=28,
    required_in=["cluster", "acceptance"],
    for_each_kind="job",
)
def test_three_preemptions(queues: Queues, jobs: TrainingJobs, volume: SharedVolume, pods: Pods) -> None:
    """One preemption is plain, one lands in the middle of a save, and one resumes on another node."""
    recipe, keep_off = Recipe(checkpoints=volume), {"mlconform.dev/keep-off": volume.folder}

    def preempt_and_resume(pod: Pod, torn: int | None = None, move: bool = False) -> Pod:
        preemptor = inference.occupy(priority=1000)
        job.wait_preempted()
        pod.wait_stopped()
        saved = volume.newest_complete_checkpoint(pod)
        if move:
            pods.start("fence", Program(node=pod.node), labels=keep_off)
        if torn:
            volume.wait_torn(torn)
        preemptor.wait_running()
        preemptor.release()
        successor = job.wait_running(replacing=pod)
        expect("The step that it resumed from", successor.wait_resumed().step, saved)
        return successor

    with step("Training saves a checkpoint on borrowed quota"):
        inference, training = queues.owner_and_borrower(accelerators=1)
        job, first = jobs.start_saving(recipe, training, avoid=keep_off)

    with step("It resumes after a plain preemption"):
        second = preempt_and_resume(first)

    with step("It resumes from before a torn checkpoint"):
        recipe.stall_next_save()
        stalled = second.wait_event("stalled", "a save to be half done")
        third = preempt_and_resume(second, torn=record("torn_step", stalled.step))

    with step("It resumes on another node"):
        fourth = preempt_and_resume(third, move=True)
        assert fourth.node != third.node
        record("nodes", ", ".join(str(pod.node) for pod in (first, second, third, fourth)))

    with step("Training ends as if it had never stopped"):
        result = job.finish(fourth)
        job.expect_weights(record("digest", result.digest), recipe.uninterrupted_digest(result.step))
