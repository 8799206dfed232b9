"""The rules that judge a setup without submitting anything. Each yields its findings."""

from collections.abc import Callable, Iterable

from harness.queues.findings import Finding
from harness.queues.model.setup import QueueSetup
from harness.queues.rules import (
    admission,
    capacity,
    configuration,
    inference,
    labels,
    manifests,
    next_release,
    placement,
    references,
    resource_quotas,
    schema,
    settings_file,
)

Rule = Callable[[QueueSetup], Iterable[Finding]]


def _not_as_a_gang(setup: QueueSetup) -> Iterable[Finding]:
    from harness.queues.rules import restarts  # every run imports this file, and only `check` has the rule

    return restarts.not_as_a_gang(setup)


# What no one job's admission would show.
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
    labels.without_effect,
    capacity.starved_queues,
    placement.conflicting_flavors,
)
# What the real programs would be seen to do, worked out instead.
FORECAST: tuple[Rule, ...] = (
    admission.never_admitted,
    inference.behind_training,
    placement.unplaced,
    resource_quotas.exceeded,
)
# What a cluster would have refused, or will after an upgrade, and what is mended in a job's own file.
FILES: tuple[Rule, ...] = (
    schema.refused,
    settings_file.refused,
    manifests.refused,
    next_release.changes,
    _not_as_a_gang,
)
