from harness.core import Need, case, record, step
from harness.core.support.units import in_words
from harness.kube import Program, Queues, TrainingJobs


@case(
    "C16",
    title="A job re-admitted on another flavor runs there",
    needs=[Need.ACCELERATOR, Need.TWO_POOLS],
    accelerators=2,
    seconds=10,
    optional_in=["cluster", "acceptance"],
)
def test_other_flavor(queues: Queues, jobs: TrainingJobs) -> None:
    """Evicted from one pool of nodes and admitted on another, a job's new pod asks only for the new one."""
    with step("Training runs on the first flavor"):
        inference, training, (first_pool, second_pool) = queues.on_two_pools()
        job = jobs.submit(Program(), queue=training, priority=10, accelerator=True)
        first = job.wait_running()
        assert first_pool.items() <= first.node_selector.items(), job.describe()

    with step("It is evicted, and admitted on the second"):
        inference.occupy(priority=1000)
        job.wait_preempted()
        second = job.wait_pods(replacing=first)[0]
        selector = second.node_selector
        record("node_selector", in_words(selector))
        assert second_pool.items() <= selector.items(), job.describe()

    with step("Its new pod runs on the second flavor"):
        assert not first_pool.items() <= selector.items(), (
            f"The pod keeps a stale node selector: {in_words(selector)}"
        )
        record("nodes", f"{first.node}, then {job.wait_running(replacing=first).node}")
