"""The replay as a case has it: on the site's own Kueue, with everything in the ledger."""

from collections.abc import Iterable
from functools import cached_property

from harness.core.capabilities import Need
from harness.core.cases.footprint import declares
from harness.core.errors import Inconclusive, Missing, Skip
from harness.core.support.documents import nearest
from harness.kube.inventory.items import LIMIT_RANGE, ObjectKind
from harness.kube.objects import Object
from harness.kube.pods.cluster import Cluster
from harness.queues.audit import Audit
from harness.queues.findings import Finding
from harness.queues.keys import QueueReplay, SiteQueueKeys
from harness.queues.operator import PODLESS
from harness.queues.replay.replay import Replay
from harness.queues.replay.stage import ReplayStage
from harness.queues.setup import kinds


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

        def create(version: str, kind: ObjectKind, name: str, spec: Object) -> Object:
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
        return self._replay.workloads.made

    def copy_queues(self) -> None:
        self._audit.read()
        setup, namespace = self._audit.setup, self._cluster.namespace
        templates = [demand.shape.item.name for demand in setup.demands if demand.shape.is_template]
        for runtime, queue in setup.pairs.items():
            for name, known in ((runtime, templates), (queue, list(setup.queues))):
                if name not in known:
                    raise Inconclusive(
                        f"cluster.queue_replay.runtimes: there is no {name}. {nearest(name, known)}",
                        code="bad_input",
                    )
        if not all(map(setup.knows_cohort_of, setup.queues.values())):
            why = "Without their Cohorts, a copy would not be like the queues"
            raise Skip(Missing.NO_PERMISSION, why, setup.inventory.unread[kinds.COHORT])
        if self._cluster.settings.namespace and LIMIT_RANGE in setup.inventory.unread:
            why = f"A LimitRange in {namespace} would change the copy of every shape, and cannot be ruled out"
            raise Skip(Missing.NO_PERMISSION, why, setup.inventory.unread[LIMIT_RANGE])
        if any(item.namespace == namespace for item in setup.inventory.of(LIMIT_RANGE)):
            raise Skip(
                Missing.UNSUPPORTED,
                f"The namespace {namespace} has a LimitRange, which Kueue would apply to the copy of every shape",
                "Set cluster.namespace to one that has none.",
            )
        self._audit.require(self._replay.make_copy())

    def require_shapes_admitted(self) -> None:
        self._require(self._replay.shapes_not_admitted())

    def require_inference_undisturbed(self) -> None:
        self._require(self._replay.inference_evicted())

    def require_peaks_restored(self) -> None:
        self._require(self._replay.peaks_not_restored())

    def report_shares(self) -> None:
        if not self._cluster.previewing:
            self._audit.record_shares(self._replay.shares())
            self._require([])

    def _require(self, findings: Iterable[Finding]) -> None:
        # What is submitted hangs on Kueue's answers, so a preview shows the copy alone.
        if not self._cluster.previewing:
            self._audit.require([*findings, *self._replay.gaps])
