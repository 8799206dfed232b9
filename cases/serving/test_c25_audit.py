from harness.core import case, step
from harness.queues import Audit
from harness.queues.rules import (
    admission,
    capacity,
    configuration,
    inference,
    labels,
    placement,
    references,
    resource_quotas,
)


@case(
    "C25",
    title="The cluster's own queues are set up safely",
    seconds=1,
    optional_in=["cluster", "acceptance"],
)
def test_audit(audit: Audit) -> None:
    """A read-only audit of the queues, InferenceServices and admission settings that production uses."""
    audit.read()
    audit.record_shares()
    audit.record_warnings()

    with step("Inference in a cohort borrows nothing and reclaims everything", go_on=True):
        audit.require(inference.unprotected)

    with step("Every InferenceService has a queue and a priority class", go_on=True):
        audit.require(inference.unqueued)

    with step("Predictors at their peak fit their quota", go_on=True):
        audit.require(inference.over_quota)

    with step("Nominal quota fits the nodes", go_on=True):
        audit.require(capacity.beyond_nodes)

    with step("A PodsReady timeout is in force", go_on=True):
        audit.require(configuration.no_pods_ready_timeout)

    with step("Jobs without a queue are left alone", go_on=True):
        audit.require(configuration.unlabelled_jobs_managed)

    with step("Every queue in use is active", go_on=True):
        audit.require(references.inactive_queues)

    with step("Every queue and priority class that is named exists", go_on=True):
        audit.require(references.missing_names)

    with step("Every queue in use selects its namespaces", go_on=True):
        audit.require(references.unselected_namespaces)

    with step(
        "The kinds that carry a queue label are managed",
        go_on=True,
        formerly="Kueue manages the kinds that carry a queue label",
    ):
        audit.require(configuration.unmanaged_work, labels.without_effect)

    with step("A queue that owns nothing can borrow something", go_on=True):
        audit.require(capacity.starved_queues)

    with step("Work in a queue can be admitted", go_on=True):
        audit.require(admission.stuck_in_a_queue)

    with step("Admitted pods have a place to run", go_on=True):
        audit.require(placement.unplaced, placement.conflicting_flavors, resource_quotas.exceeded)
