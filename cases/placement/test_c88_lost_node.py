from harness.core import case, record, step
from harness.kube import Interruptions, Placement


@case(
    "C88",
    title="A gang that loses a node stays in one domain",
    accelerators=2,
    seconds=70,
    opt_in="cluster.recovery.nodes.stop_command",
    alone=True,
)
def test_lost_node(placement: Placement, interruptions: Interruptions) -> None:
    """One of its nodes is powered off. The replacement is in the same domain, or it is placed again whole."""
    with step("A gang that requires the level lands in one domain"):
        placement.use_domains_with_a_spare(interruptions.spare_nodes())
        gang = placement.submit("gang", pods=2, retries=3)
        record("domains", gang.expect_one_domain())

    with step("After one of its nodes stops, it is whole again in one domain", metric="time_to_place_again"):
        lost = gang.last_pod()
        record("node", lost.node)
        interruptions.stop_node(lost)
        record("outcome", gang.wait_whole_without(lost))
        gang.expect_one_domain()
