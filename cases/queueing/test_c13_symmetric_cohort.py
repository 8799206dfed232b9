from harness.core import Need, case, step
from harness.kube import Holders, Queues


@case(
    "C13",
    title="Each tenant bursts into idle quota and gets its floor back",
    needs=[Need.ACCELERATOR],
    accelerators=2,
    seconds=16,
    required_in=["cluster", "acceptance"],
    for_each_kind="job",
)
def test_symmetric_cohort(queues: Queues, holders: Holders) -> None:
    """Two equal tenants take turns: one uses both shares, and the other reclaims its own."""
    with step("Two tenants own one accelerator each"):
        tenants = {name: queues.make(name, accelerators=1, cohort=True, reclaim="Any") for name in "ab"}

    for one, other in (("a", "b"), ("b", "a")):
        with step(f"Tenant {one} bursts into idle quota"):
            floor = holders.submit(tenants[one], f"{one}-floor", priority=20)
            burst = holders.submit(tenants[one], f"{one}-burst", priority=10)
            floor.wait_running()
            burst.wait_running()
            tenants[one].wait_using(2, borrowed=1)

        with step(f"Tenant {other} gets its floor back", metric=f"time_to_reclaim_{other}"):
            claimant = holders.submit(tenants[other], f"{other}-claim", priority=10)
            taken, (kept,) = queues.first_to_go(burst, floor)
            taken.wait_preempted(because="reclaim")
            claimant.wait_running()
            assert not kept.happened("Preempted"), f"Tenant {one} lost its own floor too"

        for job in (burst, floor, claimant):
            job.release()
        for queue in tenants.values():
            queue.wait_empty()
