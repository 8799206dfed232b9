from harness.core import case, step
from harness.kube import Gangs, Interruptions, Queues, SharedVolume


@case(
    "C84",
    title="A job that cannot recover gives its quota back",
    accelerators=2,
    seconds=45,
    optional_in=["recovery"],
    opt_in="cluster.recovery",
    for_each_kind="job",
)
def test_quota_returned(
    queues: Queues, gangs: Gangs, interruptions: Interruptions, volume: SharedVolume
) -> None:
    """One job crashes at each restart, and one is left a rank short. The jobs that wait behind each then run."""
    with step("A gang holds all of the quota"):
        queue = queues.make("team", accelerators=2)
        gang = gangs.start(volume, queue, name="short", retries=0, times_out=True, stops_with=0)
        waiting = [queue.occupy("waiting") for _ in range(2)]

    with step("A job whose rank exits 0 on SIGTERM gives way", metric="time_to_release_after_exit_0"):
        interruptions.evict(gang.rank())
        gang.wait_given_way(*waiting)

    with step("Another gang holds all of the quota"):
        for job in (gang, *waiting):
            job.release()
        gang = gangs.start(volume, queue, name="doomed", retries=1)
        waiting = [queue.occupy("waiting") for _ in range(2)]

    with step("A job that crashes at each restart gives way", metric="time_to_release_after_crashes"):
        gang.spoil_checkpoints()
        interruptions.kill(gang.rank())
        gang.wait_given_way(*waiting)
