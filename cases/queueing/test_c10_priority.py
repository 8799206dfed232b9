from harness.core import Need, case, record, step
from harness.kube import Program, Queues, TrainingJobs


@case(
    "C10",
    title="Higher priority preempts within a queue",
    needs=[Need.ACCELERATOR],
    accelerators=1,
    seconds=12,
    required_in=["cluster", "acceptance"],
    for_each_kind="job",
)
def test_priority(queues: Queues, jobs: TrainingJobs) -> None:
    """In a full queue, equal priority waits and higher priority takes the quota."""
    with step("Low-priority training fills the queue"):
        queue = queues.make("team", accelerators=1, within="LowerPriority")
        job = jobs.submit(Program(), queue=queue, priority=10, accelerator=True)
        pod = job.wait_running()

    with step("Equal priority does not preempt"):
        peer = queue.occupy("peer", priority=10)
        peer.wait_held_back()
        assert not job.happened("Preempted"), job.describe()

    with step("Higher priority preempts"):
        preemptor = queue.occupy(priority=1000)
        record("preemption_reason", job.wait_preempted(because="priority").reason)
        pod.wait_gone()

    with step("The preemptor runs"):
        times = job.wait_replaced(pod, by=preemptor)
        record("time_to_evict", times.evicted)
        record("time_to_start_preemptor", times.preemptor_started)
