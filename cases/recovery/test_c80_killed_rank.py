from harness.core import case, step
from harness.kube import Gangs, Interruptions, Queues, SharedVolume


@case(
    "C80",
    title="After one rank is killed, the whole gang comes back",
    accelerators=2,
    seconds=20,
    required_in=["recovery"],
    opt_in="cluster.recovery",
    for_each_kind="job",
)
def test_killed_rank(
    queues: Queues, gangs: Gangs, interruptions: Interruptions, volume: SharedVolume
) -> None:
    """One rank gets SIGKILL while the other waits for it. Both restart, and training ends bit-exact."""
    with step("Two ranks on two nodes train together"):
        gang = gangs.start(volume, queues.any())

    with step("One rank is killed, and the other is stopped too"):
        kill = interruptions.kill(gang.rank())
        gang.wait_noticed(kill)

    with step("Both ranks resume from the newest checkpoint"):
        gang.wait_recovered(kill)

    with step("Training ends bit-exact, and no quota stays held"):
        gang.finish_bit_exact()
        gang.wait_quota_returned()
