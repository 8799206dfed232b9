from harness.core import case, step
from harness.kube import Gangs, Interruptions, Queues, SharedVolume


@case(
    "C81",
    title="A rank that hangs is noticed, and the gang comes back",
    accelerators=2,
    seconds=35,
    required_in=["recovery"],
    opt_in="cluster.recovery",
    for_each_kind="job",
)
def test_hung_rank(queues: Queues, gangs: Gangs, interruptions: Interruptions, volume: SharedVolume) -> None:
    """One rank freezes with its connections open. The other times out, and the frozen one is replaced too."""
    with step("Two ranks on two nodes train together"):
        gang = gangs.start(volume, queues.any(), times_out=True)

    with step("One rank hangs, and the other gives up on it"):
        hang = interruptions.freeze(gang.rank())
        gang.wait_noticed(hang)

    with step("Both ranks resume from the newest checkpoint"):
        gang.wait_recovered(hang)

    with step("Training ends bit-exact, and no quota stays held"):
        gang.finish_bit_exact()
        gang.wait_quota_returned()
