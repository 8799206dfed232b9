"""Reads a cluster's own queues and the work that uses them, and lists what breaks each rule."""

from collections.abc import Iterable, Iterator
from functools import cached_property

from harness.core.capabilities import Need
from harness.core.cases.footprint import declares
from harness.core.errors import Inconclusive, Missing, Skip, UsageError
from harness.core.timeline import attach, not_checked, record, record_data
from harness.core.violations import Violations
from harness.kube.inventory.items import NODE, Item
from harness.kube.operators.kueue.facts import KueueFacts
from harness.kube.operators.kueue.names import QUEUE_LABEL
from harness.kube.pods.cluster import Cluster
from harness.queues.findings import Finding, Weight, listed, unchecked
from harness.queues.keys import SiteQueueKeys
from harness.queues.reading.listing import list_objects, served_kind
from harness.queues.rules import capacity, configuration, inference, references
from harness.queues.setup import kinds, other_work, shares
from harness.queues.setup.model import QueueSetup, kinds_listed, shape_sources
from harness.queues.setup.scheduling import Scheduling

REQUIRED = (kinds.CLUSTER_QUEUE, kinds.LOCAL_QUEUE, kinds.FLAVOR, NODE)
# Each queue's share hangs on every other of its cohort, so time and the report grow as the square.
_MOST_SHARING = 200


@declares(needs=[Need.KUEUE, Need.KUEUE_CONFIG])
class Audit:
    """The cluster's own queues, and the rules that judge them. Objects of the harness's own runs are left out."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._found: list[str] = []

    @cached_property
    def setup(self) -> QueueSetup:
        cluster, settings = self._cluster, self._cluster.settings
        labelled = {source.kind for source in shape_sources() if source.only_labelled}
        selectors = {kind: QUEUE_LABEL if kind in labelled else "" for kind in kinds_listed()}
        inventory = list_objects(cluster.client, cluster.routes, selectors, REQUIRED)
        config = Item(kinds.CONFIGURATION, cluster.facts.of(KueueFacts).config or {})
        keys = settings.of(SiteQueueKeys)
        pairs = keys.queue_replay.runtimes if keys.queue_replay else {}
        try:
            return QueueSetup(
                inventory,
                Scheduling(config, cluster.facts.versions.get("kueue")),
                keys.inference_queues,
                pairs,
            )
        except UsageError as error:
            raise Inconclusive(
                f"An object of the cluster cannot be read: {error}", code="bad_input"
            ) from None

    def read(self) -> None:
        setup = self.setup
        if not setup.queues:
            raise Skip(
                Missing.ABSENT, "The cluster has no ClusterQueue of its own", "Create your queues first."
            )
        services = {demand.shape.item: None for demand in setup.demands if demand.shape.serves}
        record("cluster_queues", len(setup.queues))
        record("inference_services", len(services))
        record("queues_read", listed(setup.queues, 20))
        record("services_read", listed((f"{item.namespace}/{item.name}" for item in services), 20) or "none")
        for kind, why in setup.inventory.unread.items():
            not_checked(f"Every {kind.name}, and what hangs on one", why)
        routes = self._cluster.routes
        if others := sorted(kind.name for kind in other_work.INTEGRATED if served_kind(routes, kind)):
            not_checked(
                f"Any {listed(others, 20)} for which Kueue has made no Workload",
                "Work of these kinds is read only through the Workloads that wait.",
            )

    def record_shares(self, observed: list[shares.Share] | None = None) -> None:
        """Without what a replay `observed`, each is worked out from the setup."""
        setup = self.setup
        if not observed and any(len(queue.root.members) > _MOST_SHARING for queue in setup.queues.values()):
            self._cluster.case.warnings.append(
                f"A cohort has over {_MOST_SHARING} members, so no shares are recorded for `mlconform compare`."
            )
        elif all(map(setup.knows_cohort_of, setup.queues.values())):
            every = observed or [shares.share_of(setup, queue) for queue in setup.queues.values()]
            record_data("queue_shares", shares.as_json(setup, every))

    def require(self, findings: Iterable[Finding | str]) -> None:
        """Fails on the violations. Warnings, and what could not be checked, go in the report."""
        if found := list(self._violations(findings)):
            self._found += found
            attach("every-violation.txt", "".join(f"{line}\n" for line in dict.fromkeys(self._found)))
            raise Violations(found)

    def unprotected_inference(self) -> Iterator[str]:
        return self._violations(inference.unprotected(self.setup))

    def unqueued_services(self) -> Iterator[str]:
        return self._violations(inference.unqueued(self.setup))

    def peaks_over_quota(self) -> Iterator[str]:
        return self._violations(inference.over_quota(self.setup))

    def quota_beyond_nodes(self) -> Iterator[str]:
        return self._violations(self._beyond_nodes())

    def no_pods_ready_timeout(self) -> Iterator[str]:
        return self._violations(configuration.no_pods_ready_timeout(self.setup))

    def unlabelled_jobs_managed(self) -> Iterator[str]:
        return self._violations(configuration.unlabelled_jobs_managed(self.setup))

    def inactive_queues(self) -> Iterator[str]:
        return self._violations(references.inactive_queues(self.setup))

    def missing_names(self) -> Iterator[str]:
        return self._violations(references.missing_names(self.setup))

    def unselected_namespaces(self) -> Iterator[str]:
        return self._violations(references.unselected_namespaces(self.setup))

    def unmanaged_work(self) -> Iterator[str]:
        return self._violations(configuration.unmanaged_work(self.setup))

    def starved_queues(self) -> Iterator[str]:
        return self._violations(capacity.starved_queues(self.setup))

    def _beyond_nodes(self) -> Iterable[Finding]:
        settings = self._cluster.settings
        if settings.autoscaled:
            return [
                unchecked(capacity.CHECK, "cluster.autoscaled is set, so the nodes of today are no limit.")
            ]
        return capacity.beyond_nodes(self.setup, unlisted=list(settings.accelerator.hami)[1:])

    def _violations(self, findings: Iterable[Finding | str]) -> Iterator[str]:
        warnings = self._cluster.case.warnings
        for one in dict.fromkeys(findings):
            if isinstance(one, str) or one.weight == Weight.FAILURE:
                yield str(one)
            elif one.weight == Weight.NOT_CHECKED:
                where = f" ({one.spot.item.title})" if one.spot else ""
                not_checked(one.problem + where, one.fix, blocking=one.blocking)
            elif str(one) not in warnings and len(warnings) < 50:
                warnings.append(str(one))
