from harness.core import case, record, step
from harness.nodes import Hardware


@case(
    "C73",
    title="Every device reports good health",
    seconds=59,
    for_each="whole nodes",
    opt_in="cluster.nodes",
    required_in=["hardware"],
)
def test_health(hardware: Hardware) -> None:
    """The vendor's own tool shows nothing wrong with any device before, during or after C72's load. A reading
    that the tool does not give is left out, and never counted as healthy."""
    with step("The devices answer before, during and after a load"):
        health = hardware.health()
        record("query_tool", health.tool)
        health.expect_none("presence")

    with step("None has uncorrectable memory errors"):
        health.expect_none("memory")

    with step("None has a pending or failed row remap"):
        health.expect_none("remaps")

    with step("None waits for a reset or a repair"):
        health.expect_none("repairs")

    with step("None is slowed by heat or its power supply"):
        health.expect_none("slowdowns")

    with step("None has a narrowed link"):
        health.expect_none("links")

    with step("The fabric between them is healthy"):
        health.expect_none("fabric")
