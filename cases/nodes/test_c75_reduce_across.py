from harness.core import case, record, step
from harness.nodes import Hardware


@case(
    "C75",
    title="All-reduce across nodes is right and fast",
    seconds=61,
    for_each="whole nodes",
    opt_in="cluster.nodes",
    optional_in=["hardware"],
    required_with=["limits.C75", "cluster.order.fabric"],
)
def test_reduce_across(hardware: Hardware) -> None:
    """All-reduces across nodes give the right sum at the expected bus bandwidth, over the ordered fabric. When
    a pair is slow or hangs, further rounds of pairs tell a bad node from a bad link."""
    with step("The node is paired with others"):
        reduced = hardware.reduce_across()
        reduced.admit_cpu("The path from its accelerators to the network")
        record("transport", reduced.transport)
        record("busbw_gb_s", reduced.bandwidth)

    with step(
        "It uses the ordered fabric", formerly="It does not fall back to TCP where a fabric was ordered"
    ):
        reduced.expect_fabric()

    with step("With a sound partner it gives the right sum fast enough"):
        reduced.expect_sound_node()

    with step("Each of its links that was tested is sound"):
        reduced.expect_sound_links()

    with step("The sound nodes give the right sum all together"):
        if bandwidth := reduced.together():
            record("together_busbw_gb_s", bandwidth)
