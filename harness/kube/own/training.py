"""Runs the user's own runtime, image or manifest, for C21 and C85."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property, partial

from harness.core.capabilities import Need
from harness.core.cases.footprint import declares
from harness.core.cases.kinds import JOB
from harness.core.errors import Failure, Inconclusive, Missing, Skip
from harness.core.support.nested import mappings, merged
from harness.core.target.cluster import ClusterSection
from harness.core.timeline import not_checked
from harness.core.user_values import conceal_values
from harness.kube.case.queueing import JobQueue
from harness.kube.inventory.amounts import amounts_of, spelled, summed
from harness.kube.objects import Object
from harness.kube.operators.trainer.keys import TrainerKeys
from harness.kube.own.copy import Original, OwnCopy
from harness.kube.own.job import OwnJob
from harness.kube.own.manifest import read_manifest
from harness.kube.own.states import state_in
from harness.kube.own.volumes import KEY, Volumes, pods_in
from harness.kube.pods.cluster import Cluster
from harness.kube.pods.references import conceal_referenced
from harness.kube.pods.spec import Program
from harness.kube.pods.volume import SharedVolume
from harness.kube.training.kind import JobKind, JobRequest


def copy_of(original: Original) -> OwnCopy:
    kind: JobKind = JOB.load(OwnTraining.kind_in(original.settings))()
    if copy := kind.copy_of(original):
        return copy
    remedy = "Give cluster.own_runtime an image, or a manifest of another kind."
    raise Skip(Missing.UNSUPPORTED, f"A {kind.kind.name} of yours cannot be copied", remedy)


@declares(needs=[Need.PODS, Need.ACCELERATOR, Need.OWN_RUNTIME], creates=["ConfigMap"])
class OwnTraining:
    """The user's own runtime, image or manifest. `settings` is the target's `cluster.own_runtime`."""

    family = JOB.name

    @staticmethod
    def kind_in(settings: ClusterSection) -> str:
        own = settings.of(TrainerKeys).own_runtime
        return read_manifest(own.manifest).kind if own and own.manifest else JOB.default

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._original = Original(
            cluster.settings, cache(lambda kind, name: cluster.client.get(cluster.path(kind, name)))
        )
        self.settings = self._original.own
        self._wanted = self.settings.nodes or 1

    def run_as_a_gang(self) -> None:
        """Where the target names no number of nodes, run a job that is made for several on two. Call it first."""
        self._wanted = self.settings.nodes or 1 + copy_of(self._original).is_distributed

    @cached_property
    def _plan(self) -> OwnCopy:
        return copy_of(self._original).fitted(self._wanted)

    @property
    def nodes(self) -> int:
        """How many ranks the copy has."""
        return self._plan.size

    @property
    def one_pod(self) -> dict[str, str]:
        """The devices that one of its pods asks for."""
        return next(self._plan.device_pods())

    def quota(self) -> tuple[int, dict[str, str]]:
        """The arguments for `Queues.owner_and_borrower` that make room for all of its pods."""
        pods = list(self._plan.device_pods())
        if all(pod == pods[0] for pod in pods):
            return len(pods), pods[0]
        return 1, {name: spelled(amount) for name, amount in summed(map(amounts_of, pods)).items()}

    def lease_accelerators(self) -> int:
        """Take as many of the run's accelerators as its pods hold, and return that number. The case skips if
        the run has fewer.
        """
        cluster = self._cluster
        count = self._plan.require_within(cluster.facts.accelerators, cluster.accelerator)
        cluster.lease_accelerators(count)
        return count

    def submit(self, part: str, volume: SharedVolume, queue: JobQueue, priority: int | None = None) -> OwnJob:
        """A job whose checkpoint folder is a new and empty one on the volume, once its ranks run."""
        cluster, name = self._cluster, self._cluster.name(part)
        folder, copy = cluster.part_of(name), copy_of(self._original).fitted(self._wanted)
        volume.open()
        volume.agent.call("share", folder)
        request = JobRequest(cluster, name, Program(), copy.size, queue.labels(priority))
        volumes = Volumes(self.settings.writable, volume.claim, cluster.run_name)
        safe = copy.made_safe(request, volume.claim, f"{volume.folder}/{folder}")
        *others, manifest = manifests = volumes.guarded(*safe)
        admitted = list(self._as_admitted(manifests))
        for words in filter(None, map(volumes.unguarded, admitted)):
            raise Skip(Missing.UNSAFE, words, f"If your script may, name that in {KEY}.")
        self._keep_values_out_of_logs(name, [*manifests, *admitted])
        cluster.watch_ours(copy.kind)
        for other in others:
            cluster.create(other)
        kind = JOB.load(self.kind_in(cluster.settings))()
        job = OwnJob(cluster, cluster.create(manifest), kind, volume, self.settings, volumes)
        gap = copy.restart_gap()
        job.gap = f"With its settings, {gap.problem}. {gap.fix}" if gap else ""
        job.follow(copy.size, partial(state_in, self.settings.state_pattern))
        self._list_what_is_left_out()
        job.wait_training()
        return job

    def _list_what_is_left_out(self) -> None:
        if (theirs := self._plan.their_size) > self.nodes and not self.settings.nodes:
            why = f"Your job has {theirs} nodes, and this ran it on {self.nodes}. Set cluster.own_runtime.nodes."
            not_checked("Resuming on several nodes" if self.nodes == 1 else "Its other nodes", why)
        if self.settings.saved_pattern:
            why = "With cluster.own_runtime.saved_pattern, the step is the one that the script logs."
            not_checked("The step inside each checkpoint", why)

    def _as_admitted(self, manifests: list[Object]) -> Iterator[Object]:
        """Its pods with what the site's webhooks add. One that is refused is checked once it exists."""
        cluster = self._cluster
        place = {"name": f"{cluster.prefix}trial", "namespace": cluster.namespace}
        for pod in pods_in(manifests):
            with suppress(Failure, Inconclusive):
                trial = merged(pod, {"apiVersion": "v1", "kind": "Pod", "metadata": place})
                yield cluster.dry_run(trial, patient=True)

    def _keep_values_out_of_logs(self, name: str, manifests: list[Object]) -> None:
        conceal_values(manifests)
        if unread := conceal_referenced(self._cluster, manifests):
            self._cluster.tracker.withheld_logs[name] = (
                f"Its log is not shown, since it may hold values of {', '.join(unread)}. "
                "Let this user get that, so that they can be masked."
            )
            for container in mappings(manifests):
                container.pop("terminationMessagePolicy", None)  # it can copy the log into the pod's status
