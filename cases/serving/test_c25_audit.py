from harness.core import Need, case, step
from harness.kube import Audit


@case(
    "C25",
    title="The cluster's own queues are set up safely",
    needs=[Need.KUEUE, Need.KUEUE_CONFIG],
    creates=[],
    seconds=1,
    optional_in=["cluster", "acceptance"],
)
def test_audit(audit: Audit) -> None:
    """A read-only audit of the queues, InferenceServices and Kueue settings that production uses."""
    audit.read()

    with step("Inference in a cohort borrows nothing and reclaims everything"):
        audit.require(audit.unprotected_inference())

    with step("Every InferenceService has a queue and a priority class"):
        audit.require(audit.unqueued_services())

    with step("Predictors at their peak fit their quota"):
        audit.require(audit.peaks_over_quota())

    with step("Nominal quota fits the nodes"):
        audit.require(audit.quota_beyond_nodes())

    with step("A PodsReady timeout is in force"):
        audit.require(audit.no_pods_ready_timeout())

    with step("Jobs without a queue are left alone"):
        audit.require(audit.unlabelled_jobs_managed())

    with step("Every queue in use is active"):
        audit.require(audit.inactive_queues())

    with step("Every queue and priority class that is named exists"):
        audit.require(audit.missing_names())

    with step("Every queue in use selects its namespaces"):
        audit.require(audit.unselected_namespaces())

    with step("Kueue manages the kinds that carry a queue label"):
        audit.require(audit.unmanaged_work())

    with step("A queue that owns nothing can borrow something"):
        audit.require(audit.starved_queues())
