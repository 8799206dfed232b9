from harness.core import case, record, step
from harness.queues import SiteReplay


@case("C26", title="The cluster's own queues do what they are for", seconds=4, opt_in="cluster.queue_replay")
def test_own_queues(site_replay: SiteReplay) -> None:
    """The site's scheduler judges a copy of its queues, with Workloads that have no pods and hold no accelerator."""
    with step("A copy of the queues is active"):
        site_replay.copy_queues()

    with step("In an idle cohort, each shape is admitted in its queue", go_on=True):
        site_replay.require_jobs_admitted()

    with step("No training Workload evicts inference", go_on=True):
        site_replay.require_inference_undisturbed()

    with step("Each inference queue gets its peak back from those that borrow", go_on=True):
        site_replay.require_peaks_restored()

    with step("Each queue's share is measured"):
        site_replay.report_shares()
        record("workloads", site_replay.workloads_made)
