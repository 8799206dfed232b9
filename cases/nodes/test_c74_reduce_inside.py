from harness.core import case, record, step
from harness.nodes import Hardware


@case(
    "C74",
    title="All-reduce inside each node is right and fast",
    seconds=30,
    for_each="whole nodes",
    opt_in="cluster.nodes",
    optional_in=["hardware"],
    required_with=["limits.C74"],
)
def test_reduce_inside(hardware: Hardware) -> None:
    """An all-reduce among a node's own devices gives the right sum, at a bus bandwidth that meets the target's
    limit, or else is close to that of the other nodes of its kind."""
    with step("The node's devices reduce together"):
        reduced = hardware.reduce_inside()
        reduced.admit_cpu("The links between its accelerators")
        record("busbw_gb_s", reduced.value("busbw_gb_s"))

    with step("Every sum is right"):
        reduced.expect_right_sums()

    with step("The bus bandwidth is high enough"):
        reduced.expect_enough("busbw_gb_s", "GB/s")
