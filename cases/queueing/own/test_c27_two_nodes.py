from harness.core import Need, case, expect, record, step
from harness.kube import Queues, Recipe, SharedVolume, TrainingJobs


@case(
    "C27",
    title="A job on two nodes resumes as one",
    needs=[Need.ACCELERATOR, Need.TWO_NODES],
    accelerators=2,
    seconds=18,
    opt_in="cluster.resume.two_nodes",
    for_each_kind="job",
)
def test_two_nodes(queues: Queues, jobs: TrainingJobs, volume: SharedVolume) -> None:
    """Both ranks of a preempted job resume from the same step, and end bit-exact."""
    recipe = Recipe(checkpoints=volume, save_every=10, ranks=2)

    with step("Two ranks on two nodes save a checkpoint together"):
        volume.request()
        inference, training = queues.owner_and_borrower(accelerators=2)
        job = jobs.submit(recipe, queue=training, priority=10, accelerator=True, nodes=2, spread=True)
        ranks = job.wait_all_running(2)
        expect("The number of nodes", len({pod.node for pod in ranks}), 2)
        volume.wait_checkpoint(ranks[0], at_least=2 * recipe.save_every, deadline="rendezvous")

    with step("Inference takes one accelerator, and both ranks stop", metric="time_to_evict"):
        preemptor = inference.occupy(priority=1000)
        job.wait_preempted(because="reclaim")
        for pod in ranks:
            pod.wait_gone()
        saved = record("checkpoint_step", max(volume.newest_complete_checkpoint(pod) for pod in ranks))
        preemptor.wait_running()

    with step("Both ranks resume from the newest checkpoint", metric="time_to_resume"):
        preemptor.release()
        ranks = job.wait_all_running(2)
        expect(
            "The step that each rank resumed from", [pod.wait_resumed().step for pod in ranks], [saved, saved]
        )

    with step("Both ranks end as if they had never stopped"):
        results = [job.finish(pod) for pod in ranks]
        uninterrupted = record("uninterrupted_digest", recipe.uninterrupted_digest(results[0].step))
        expect(
            "The digest of each rank's weights", [result.digest for result in results], [uninterrupted] * 2
        )
