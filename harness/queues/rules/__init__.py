"""The rules that judge a setup without submitting anything. Each yields its findings."""

from collections.abc import Callable, Iterable

from harness.queues.findings import Finding
from harness.queues.model.setup import QueueSetup
from harness.queues.rules import admission, capacity, configuration, inference, references, schema

Rule = Callable[[QueueSetup], Iterable[Finding]]

# C25's.
AUDIT: tuple[Rule, ...] = (
    inference.unprotected,
    inference.unqueued,
    inference.over_quota,
    capacity.beyond_nodes,
    configuration.no_pods_ready_timeout,
    configuration.unlabelled_jobs_managed,
    references.inactive_queues,
    references.missing_names,
    references.unselected_namespaces,
    configuration.unmanaged_work,
    capacity.starved_queues,
)
# What C26 sees a real Kueue do, worked out instead.
FORECAST: tuple[Rule, ...] = (admission.never_admitted, inference.behind_training)
# What a cluster's API server would have refused, and what files seem to settle and do not.
FILES: tuple[Rule, ...] = (schema.refused, capacity.pods_on_nodes)
