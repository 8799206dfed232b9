"""The replay as a case has it: on the site's own Kueue, with everything in the ledger."""

from collections.abc import Iterable
from functools import cached_property

from harness.core.capabilities import Need
from harness.core.cases.footprint import declares
from harness.core.errors import Inconclusive, Missing, Skip
from harness.core.support.documents import nearest
from harness.kube.case.placeholder import observation
from harness.kube.inventory.objects import LIMIT_RANGE, GroupKind
from harness.kube.objects import Object
from harness.kube.pods.cluster import Cluster
from harness.queues.audit import Audit
from harness.queues.findings import Finding
from harness.queues.keys import QueueReplay, SiteQueueKeys
from harness.queues.model import kinds
from harness.queues.replay.replay import Replay
from harness.queues.replay.stage import ReplayStage

PODLESS = "podless_workloads"


@declares(
    needs=[Need.KUEUE, Need.OWN_QUEUES, Need.KUEUE_CONFIG, PODLESS],
    creates=["ResourceFlavor", "Cohort", "ClusterQueue", "LocalQueue", "Workload"],
)
class SiteReplay:
    """A copy of the cluster's own queues, and Workloads with no pods to try it with."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._audit = Audit(cluster)

    @cached_property
    def _replay(self) -> Replay:
        cluster = self._cluster

        def create(version: str, kind: GroupKind, name: str, spec: Object) -> Object:
            manifest = cluster.render("replica", name, kind=kind.name, namespaced=kind.namespaced, spec=spec)
            return cluster.create(manifest | {"apiVersion": version})

        stage = ReplayStage(
            cluster.client, cluster.routes, cluster.observer, cluster.namespace, cluster.prefix, cluster.selector,
            create, cluster.deadline("admit"), cluster.deadline("quiet"),
        )  # fmt: skip
        options = cluster.settings.of(SiteQueueKeys).queue_replay or QueueReplay.model_construct()
        return Replay(self._audit.setup, stage, options.max_workloads)

    @property
    def workloads_made(self) -> int:
        """How many Workloads the replay has submitted so far."""
        return self._replay.bare.made

    def copy_queues(self) -> None:
        """Copies the flavors, cohorts and queues under the run's names, and waits until Kueue has judged them.

        Call it first. It skips if the copy would not be like the site's queues.
        """
        self._audit.read()
        setup, namespace = self._audit.setup, self._cluster.namespace
        templates = [workload.job.obj.name for workload in setup.workloads if workload.job.is_template]
        for runtime, queue in setup.pairs.items():
            for name, known in ((runtime, templates), (queue, list(setup.queues))):
                if name not in known:
                    message = f"cluster.queue_replay.runtimes: there is no {name}. {nearest(name, known)}"
                    raise Inconclusive(message, code="bad_input")
        if not all(map(setup.knows_cohort_of, setup.queues.values())):
            why = "Without their Cohorts, a copy would not be like the queues"
            raise Skip(Missing.NO_PERMISSION, why, setup.inventory.unread[kinds.COHORT])
        if self._cluster.settings.namespace and LIMIT_RANGE in setup.inventory.unread:
            why = f"A LimitRange in {namespace} would change the copy of every shape, and cannot be ruled out"
            raise Skip(Missing.NO_PERMISSION, why, setup.inventory.unread[LIMIT_RANGE])
        if any(obj.namespace == namespace for obj in setup.inventory.of(LIMIT_RANGE)):
            raise Skip(
                Missing.UNSUPPORTED,
                f"The namespace {namespace} has a LimitRange, which Kueue would apply to the copy of every shape",
                "Set cluster.namespace to one that has none.",
            )
        self._audit.require(lambda _: self._replay.make_copy())

    def require_jobs_admitted(self) -> None:
        """Fails for each runtime, job or service that the copy of its queue does not admit in an idle cohort."""
        self._require(self._replay.jobs_not_admitted())

    def require_inference_undisturbed(self) -> None:
        """Runs inference at its peak while the other queues ask for all that they can. Fails if it is evicted."""
        self._require(self._replay.inference_evicted())

    def require_peaks_restored(self) -> None:
        """Lets the other queues borrow all that they can. Fails if inference does not then get its peak."""
        self._require(self._replay.peaks_not_restored())

    @observation
    def report_shares(self) -> None:
        """Measures what each queue is guaranteed and can borrow, and records it for the report."""
        self._audit.record_shares(self._replay.shares())
        self._require([])

    @observation
    def _require(self, findings: Iterable[Finding]) -> None:
        # What is submitted hangs on Kueue's answers, so a preview shows the copy alone.
        self._audit.require(lambda _: [*findings, *self._replay.gaps])
