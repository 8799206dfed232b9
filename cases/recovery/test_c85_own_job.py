from harness.core import case, record, step
from harness.kube import Interruptions, OwnTraining, Queues, SharedVolume


@case(
    "C85",
    title="Your own job lives through a killed rank, a hung rank and an eviction",
    seconds=80,
    required_in=["recovery"],
    required_with=["cluster.recovery.own_job"],
    opt_in="cluster.recovery.own_job",
)
def test_own_job(
    queues: Queues, own_training: OwnTraining, interruptions: Interruptions, volume: SharedVolume
) -> None:
    """The user's own job, with its own restart settings. Each time, every rank goes on from the newest checkpoint."""
    with step("Its ranks save a checkpoint"):
        own_training.run_as_a_gang()
        record("accelerators", own_training.lease_accelerators())
        record("ranks", own_training.nodes)
        accelerators, unit = own_training.quota()
        queue = queues.make("team", accelerators, unit=unit)
        job = own_training.submit("own", volume, queue)
        job.wait_saved_twice()

    with step("Every rank resumes after one is killed"):
        job.wait_recovered(interruptions.kill(job.rank()))

    with step("Every rank resumes after one hangs"):
        job.wait_recovered(interruptions.freeze(job.rank()))

    with step("Every rank resumes after one is evicted"):
        job.wait_recovered(interruptions.evict(job.rank()))

    with step("No quota stays held, and its state is that of an uninterrupted run"):
        job.delete_and_wait()
        queue.wait_empty()
        if own_training.settings.state_pattern:
            record("compared_step", job.require_states_of(own_training.submit("ref", volume, queue)))
