from harness.core import Need, case, expect, record, step
from harness.kube import Program, Queues, Trainer


@case(
    "C18",
    title="A job that cannot start gives its quota back",
    needs=[Need.ACCELERATOR, Need.PODS_READY_TIMEOUT],
    accelerators=1,
    seconds=55,
    optional_in=["cluster", "acceptance"],
)
def test_pods_ready_timeout(queues: Queues, trainer: Trainer) -> None:
    """With waitForPodsReady, a job whose pod fits on no node is evicted, and the next job runs."""
    timeout = record("configured_timeout", queues.facts.pods_ready_seconds)

    with step("A job that cannot start holds the quota"):
        queue = queues.make("team", accelerators=1)
        nowhere = Program(node_selector={"mlconform.dev/nowhere": "true"})
        stuck = trainer.submit(nowhere, name="stuck", queue=queue, accelerator=True)
        stuck.wait_pods()
        waiting = queue.occupy("waiting")

    with step("It is evicted when the timeout ends", metric="time_to_evict"):
        expect("The reason", stuck.wait_evicted(extra_seconds=timeout).reason, "PodsReadyTimeout")

    with step("The waiting job runs"):
        stuck.give_way_to(waiting)
        waiting.wait_running()
