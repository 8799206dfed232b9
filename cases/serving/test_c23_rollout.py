from harness.core import case, not_checked, record, step
from harness.kube import Queues, Serving, SharedVolume


@case(
    "C23",
    title="A model rolls out and back, and a broken one takes no traffic",
    seconds=22,
    required_in=["acceptance"],
    optional_in=["cluster"],
    for_each_kind="serving",
)
def test_rollout(queues: Queues, serving: Serving, volume: SharedVolume) -> None:
    """Each rollout is proved by the answers, and no quota outlives its pod."""
    with step("The first model serves"):
        queue = queues.any()
        old, new = serving.publish(volume, "old"), serving.publish(volume, "new")
        service = serving.deploy(volume, old, queue=queue)
        service.wait_ready()
        service.wait_serving(old)

    with step("A new model rolls out", metric="time_to_roll_out"):
        service.switch_to(new)
        service.wait_serving(new)

    with step("A broken model never takes traffic"):
        broken = serving.publish(volume, "broken", broken=True)
        service.switch_to(broken)
        record("answers_checked", service.wait_rejected(broken, serving=new))

    with step("The first model rolls back", metric="time_to_roll_back"):
        service.switch_to(old)
        service.wait_serving(old)

    with step("Only the live pod holds quota, and none does after deletion"):
        service.wait_queued()
        service.delete()
        if queue:
            queue.wait_empty()
        else:
            not_checked("Quota", "Nothing here can safely put the service in a queue.")
