from harness.core import Need, case, expect, record, step
from harness.core.support.units import in_words
from harness.kube import Cluster, Program, Queues, TrainingJobs


@case(
    "C19",
    title="HAMi's three resources are all counted and reclaimed",
    needs=[Need.HAMI],
    accelerators=1,
    seconds=10,
    optional_in=["cluster", "acceptance"],
)
def test_hami(cluster: Cluster, queues: Queues, jobs: TrainingJobs) -> None:
    """Card count, cores and memory are each charged to the borrower, and each comes back to the owner."""
    with step("Training runs on borrowed quota"):
        inference, training = queues.owner_and_borrower(accelerators=1, unit=cluster.facts.hami)
        job = jobs.submit(Program(), queue=training, priority=10, accelerator=True)
        job.wait_running()

    with step("All three resources are counted"):
        expect("What the scheduler leaves out of quota", training.uncounted(), [])
        record("counted", in_words(training.wait_using(1, borrowed=1)))

    with step("All three are reclaimed", metric="time_to_evict"):
        preemptor = inference.occupy(priority=1000)
        job.wait_preempted(because="reclaim")
        training.wait_using(0)
        inference.wait_using(1, borrowed=0)

    with step("The preemptor runs"):
        preemptor.wait_running()
