from harness.core import case, record, step
from harness.hotload import Hotload


@case(
    "C37",
    title="A hot-load drops no request and leaves no old answer",
    seconds=2,
    required_in=["hosted", "acceptance"],
)
def test_no_dropped_requests(hotload: Hotload) -> None:
    """Rollouts keep flowing while the weights change, and none that starts afterwards is stale."""
    a, b = hotload.weights

    with step("A deployment serves A"):
        deployment = hotload.deployment()
        base = hotload.publish.full(a)
        deployment.load(base)
        deployment.prove(a)

    if hotload.has_deltas_for("A delta under steady requests"):
        with step("B is published as a delta", metric="publish"):
            new = hotload.publish.delta(b, on=base)
            record("bytes_saved", base.size - new.size)
    else:
        new = hotload.publish.full(b)

    with hotload.traffic(deployment) as traffic:
        traffic.begin_swap()
        with step("The hot-load completes under steady requests", metric="load"):
            deployment.load(new)
        traffic.end_swap()

    with step("No request was dropped"):
        record("requests_during_swap", len(traffic.during_swap))
        traffic.expect_none_dropped()
        record("pause", traffic.pause)

    with step("Every request sent after completion got B's answer"):
        traffic.expect_after_swap(b)
