from harness.core import Need, case, expect, step
from harness.kube import Gangs, Interruptions, Queues, SharedVolume


@case(
    "C82",
    title="Training survives a drain, which costs it no retry",
    prefers=[Need.SPARE_NODE],
    accelerators=2,
    seconds=20,
    required_in=["recovery"],
    opt_in="cluster.recovery",
    for_each_kind="job",
)
def test_drain(queues: Queues, gangs: Gangs, interruptions: Interruptions, volume: SharedVolume) -> None:
    """A rank of a job with no retry to spare is evicted. With `recovery.nodes`, its node is cordoned first."""
    with step("Two ranks on two nodes train together"):
        node = interruptions.spare_node() if interruptions.wants_a_node() else None
        gang = gangs.start(volume, queues.any(), retries=gangs.retries_for_eviction(), prefers_node=node)

    with step("One rank is evicted, and the other is stopped too"):
        rank = gang.rank(on=node)
        if node:
            interruptions.cordon(node)
        eviction = interruptions.evict(rank)
        gang.wait_noticed(eviction)

    with step("Both ranks resume from the newest checkpoint"):
        gang.wait_recovered(eviction)
        if node:
            expect(
                "The ranks on the cordoned node", [pod.name for pod in gang.pods() if pod.node == node], []
            )
            interruptions.put_back(node)

    with step("Training ends bit-exact, and no quota stays held"):
        gang.finish_bit_exact()
        gang.wait_quota_returned()
