from harness.core import case, record, step
from harness.nodes.hardware import Hardware
from harness.nodes.judgement.health import FABRIC, LINKS, MEMORY, PRESENCE, REMAPS, REPAIRS, SLOWDOWNS


@case(
    "C73",
    title="Every device reports good health",
    needs=["whole_nodes"],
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
        health.expect_none(PRESENCE)

    with step("None has uncorrectable memory errors"):
        health.expect_none(MEMORY)

    with step("None has a pending or failed row remap"):
        health.expect_none(REMAPS)

    with step("None waits for a reset or a repair"):
        health.expect_none(REPAIRS)

    with step("None is slowed by heat or its power supply"):
        health.expect_none(SLOWDOWNS)

    with step("None has a narrowed link"):
        health.expect_none(LINKS)

    with step("The fabric between them is healthy"):
        health.expect_none(FABRIC)
