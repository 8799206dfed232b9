from harness.core import case, record, step
from harness.kube import Gangs, Interruptions, Queues, SharedVolume


@case(
    "C83",
    title="After a node stops answering, training resumes on the others",
    accelerators=2,
    seconds=110,
    opt_in="cluster.recovery.nodes.stop_command",
    alone=True,
    for_each_kind="job",
)
def test_dead_node(queues: Queues, gangs: Gangs, interruptions: Interruptions, volume: SharedVolume) -> None:
    """A rank's node is powered off, and stays off until training has ended. Nobody removes its pod by hand."""
    with step("Two ranks on two nodes train together"):
        node = record("node", interruptions.spare_node())
        gang = gangs.start(volume, queues.any(), times_out=True, prefers_node=node)

    with step("One rank's node stops, and the other rank gives up on it"):
        loss = interruptions.stop_node(gang.rank(on=node))
        gang.wait_noticed(loss)

    with step("Both ranks resume from the newest checkpoint"):
        gang.wait_recovered(loss)

    with step("Training ends bit-exact, and no quota stays held"):
        gang.finish_bit_exact()
        gang.wait_quota_returned()
