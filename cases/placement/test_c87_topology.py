from harness.core import case, record, step
from harness.kube import Placement


@case(
    "C87",
    title="A gang lands in one domain of the topology, or waits whole",
    accelerators=3,
    seconds=25,
    opt_in="cluster.topology",
)
def test_topology(placement: Placement) -> None:
    """Each pod takes a node. One domain has two of the nodes, and no domain has three."""
    with step("A gang that prefers the level lands in one domain"):
        placement.use_uneven_domains()
        gang = placement.submit("compact", pods=2, prefers=True)
        record("domains", gang.expect_one_domain())
        gang.remove()

    with step("It spreads where no domain has room for it"):
        gang = placement.submit("spread", pods=3, prefers=True)
        gang.wait_placed()
        gang.remove()

    with step("A gang that requires the level lands in one domain"):
        gang = placement.submit("strict", pods=2)
        gang.expect_one_domain()
        gang.remove()

    with step("It waits whole where no domain has room, though the nodes have in total"):
        record("held_back_because", placement.submit("large", pods=3).wait_no_domain_fits(most=2))
