from harness.core import Need, case, expect, record, step
from harness.kube import Program, Queues, TrainingJobs


@case(
    "C18",
    title="A job that cannot start gives its quota back",
    needs=[Need.ACCELERATOR, Need.PODS_READY_TIMEOUT],
    accelerators=1,
    seconds=55,
    optional_in=["cluster", "acceptance"],
    for_each_kind="job",
)
def test_pods_ready_timeout(queues: Queues, jobs: TrainingJobs) -> None:
    """With waitForPodsReady, a job whose pod fits on no node is evicted, and the next job runs."""
    timeout = record("configured_timeout", queues.pods_ready_seconds())

    with step("A job that cannot start holds the quota"):
        queue = queues.make("team", accelerators=1)
        nowhere = Program(node_selector={"mlconform.dev/nowhere": "true"})
        stuck = jobs.submit(nowhere, name="stuck", queue=queue, accelerator=True)
        stuck.wait_pods()
        waiting = queue.occupy("waiting")

    with step("It is evicted when the timeout ends", metric="time_to_evict"):
        expect("The reason", stuck.wait_evicted(extra_seconds=timeout).reason, "PodsReadyTimeout")

    with step("The waiting job runs"):
        stuck.give_way_to(waiting)
        waiting.wait_running()

    if not record("has_rejected_job", jobs.can_be_rejected()):
        return

    with step("A job that its operator rejects gives its quota back"):
        stuck.release()
        waiting.release()
        queue.wait_empty()
        if rejected := jobs.submit_rejected(queue):
            rejected.wait_rejected()
            following = queue.occupy("next")
            rejected.give_way_to(following)
            following.wait_admitted()
