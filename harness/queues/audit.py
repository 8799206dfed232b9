"""Reads a cluster's own queues and the work that uses them, and lists what breaks each rule."""

from functools import cached_property

from harness.core.capabilities import Need
from harness.core.cases.footprint import declares
from harness.core.errors import Inconclusive, Missing, Skip, UsageError
from harness.core.timeline import attach, not_checked, record, record_data
from harness.core.violations import Violations
from harness.kube.inventory.objects import NODE, KubeObject
from harness.kube.inventory.readers import job_readers
from harness.kube.operators.dra.pod_sets import DEVICE_CLASS
from harness.kube.operators.kueue.facts import KueueFacts
from harness.kube.operators.kueue.names import QUEUE_LABEL
from harness.kube.pods.cluster import Cluster
from harness.queues.findings import Level, listed, warning
from harness.queues.keys import SiteQueueKeys
from harness.queues.model import kinds, other_work, releases, shares
from harness.queues.model.configuration import KueueConfig
from harness.queues.model.setup import QueueSetup, kinds_listed
from harness.queues.reading.listing import list_objects, served_kind
from harness.queues.rule_ids import RuleId
from harness.queues.rules import AUDIT, FORECAST, Rule, acceptance
from harness.queues.rules.judgement import as_told, findings_of

REQUIRED = (kinds.CLUSTER_QUEUE, kinds.LOCAL_QUEUE, kinds.FLAVOR, NODE)


@declares(needs=[Need.KUEUE, Need.KUEUE_CONFIG])
class Audit:
    """The cluster's own queues, and the rules that judge them. Objects of the harness's own runs are left out."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._found: list[str] = []

    @cached_property
    def setup(self) -> QueueSetup:
        cluster, settings = self._cluster, self._cluster.settings
        labelled = {reader.kind for reader in job_readers() if reader.only_labelled}
        selectors = {kind: QUEUE_LABEL if kind in labelled else "" for kind in kinds_listed()}
        inventory = list_objects(cluster.client, cluster.routes, selectors, REQUIRED)
        config = KubeObject(kinds.CONFIGURATION, cluster.facts.of(KueueFacts).config or {})
        versions = cluster.facts.versions
        kueue = KueueConfig(config, versions.get("kueue"))
        release = releases.installed(versions.get("kueue"), versions.get("trainer"))
        keys = settings.of(SiteQueueKeys)
        pairs = keys.queue_replay.runtimes if keys.queue_replay else {}
        backed = (one.get("spec", "extendedResourceName") for one in inventory.of(DEVICE_CLASS))
        unlisted = [*list(settings.accelerator.hami)[1:], *filter(None, backed)]
        try:
            return QueueSetup(
                inventory, kueue, keys.inference_queues, pairs, settings.autoscaled, unlisted, release
            )
        except UsageError as error:
            message = f"An object of the cluster cannot be read: {error}"
            raise Inconclusive(message, code="bad_input") from None

    def read(self) -> None:
        """Lists the queues and their work, and records how many there are. Skips if there is no ClusterQueue."""
        setup = self.setup
        if not setup.queues:
            raise Skip(
                Missing.ABSENT, "The cluster has no ClusterQueue of its own", "Create your queues first."
            )
        services = {workload.job.obj: None for workload in setup.workloads if workload.job.serves}
        record("cluster_queues", len(setup.queues))
        record("inference_services", len(services))
        record("queues_read", listed(setup.queues, 20))
        record("services_read", listed((f"{obj.namespace}/{obj.name}" for obj in services), 20) or "none")
        for kind, why in setup.inventory.unread.items():
            not_checked(f"Every {kind.name}, and what hangs on one", why)
        routes = self._cluster.routes
        unread = other_work.INTEGRATED - {reader.kind for reader in job_readers()}
        if others := sorted(kind.name for kind in unread if served_kind(routes, kind)):
            not_checked(
                f"Any {listed(others, 20)} for which Kueue has made no Workload",
                "Work of these kinds is read only through the Workloads that wait.",
            )

    def record_shares(self, observed: list[shares.Share] | None = None) -> None:
        """Records who gets what, for the report and `compare`: as a replay `observed` it, or else as worked out."""
        setup = self.setup
        if all(map(setup.knows_cohort_of, setup.queues.values())):
            every = observed or [shares.share_of(setup, queue) for queue in setup.queues.values()]
            record_data("queue_shares", shares.as_json(setup, every))

    def record_warnings(self) -> None:
        """Warns of work that is stuck, as `explain` finds it, and of each acceptance that accepts nothing."""
        from harness.kube.diagnosis.cases import stuck_work

        stuck, unread = stuck_work(self._cluster)
        self.require(
            lambda _: (warning(one.obj.at(), one.problem, one.fix, rule=RuleId.STUCK_WORK) for one in stuck)
        )
        if unread:
            why = "This user may not list those; `mlconform doctor --rbac` prints the role."
            not_checked(f"Whether any {listed(unread)} is stuck", why)
        if acceptance.any_written(self.setup):
            self.require(
                lambda setup: acceptance.stale(setup, findings_of(setup, *AUDIT, *FORECAST), observed=False)
            )

    def require(self, *rules: Rule) -> None:
        """Fails with every violation of some rules from `harness.queues.rules`, such as `inference.unprotected`.

        Its warnings, what an annotation accepts, and what it could not check go in the report.
        """
        warnings, violations = self._cluster.case.warnings, []
        for one in as_told(self.setup, findings_of(self.setup, *rules)):
            if one.level == Level.FAILURE:
                violations.append(str(one))
            elif one.level == Level.NOT_CHECKED:
                where = f" ({one.ref.obj.title})" if one.ref else ""
                not_checked(one.problem + where, one.fix, blocking=one.blocking)
            elif str(one) not in warnings and len(warnings) < 50:
                warnings.append(str(one))
        if violations := list(dict.fromkeys(violations)):
            self._found += violations
            attach("every-violation.txt", "".join(f"{line}\n" for line in dict.fromkeys(self._found)))
            raise Violations(violations)
