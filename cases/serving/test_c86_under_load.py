from harness.core import case, step
from harness.kube import Interruptions, Serving, SharedVolume, Streams


@case(
    "C86",
    title="A rollout, a rollback and an eviction lose no request",
    seconds=45,
    opt_in="cluster.serving_load",
    for_each_kind="serving",
)
def test_under_load(
    serving: Serving, volume: SharedVolume, streams: Streams, interruptions: Interruptions
) -> None:
    """Streamed requests arrive at a steady rate through the Service, and each gets its whole reply."""
    with step("Two replicas stream their replies"):
        old, new = serving.publish(volume, "old"), serving.publish(volume, "new")
        service = serving.deploy(volume, old, drains=True)
        service.wait_ready()
        service.wait_serving(old)
        load = streams.start(service)
        load.expect_none_lost(old)

    with step("A rollout loses no request", metric="time_to_roll_out"):
        service.switch_to(new)
        service.wait_serving(new)
        load.expect_none_lost(new)

    with step("A rollback loses no request", metric="time_to_roll_back"):
        service.switch_to(old)
        service.wait_serving(old)
        load.expect_none_lost(old)

    with step("A pod's eviction loses no request"):
        evicted = service.front_pod()
        interruptions.evict(evicted)
        evicted.wait_gone()
        service.wait_serving(old)
        load.expect_none_lost(old)
