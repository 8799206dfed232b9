"""Runs the user's own runtime or image, for C21."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from harness.core.capabilities import Need
from harness.core.cases.footprint import declares
from harness.core.errors import Failure, Inconclusive, Missing, Skip
from harness.core.support.nested import mappings, merged
from harness.core.timeline import not_checked
from harness.core.user_values import conceal_values
from harness.kube.case.queueing import JobQueue
from harness.kube.inventory.amounts import amounts_of, spelled, summed
from harness.kube.labels import OWNER_LABEL
from harness.kube.objects import Object
from harness.kube.operators.trainer.job_kind import job_manifest
from harness.kube.operators.trainer.keys import TrainerKeys
from harness.kube.operators.trainer.own_job import OwnJob
from harness.kube.operators.trainer.own_runtime import RuntimePlan, around_container
from harness.kube.operators.trainer.own_volumes import KEY, Volumes, pods_in
from harness.kube.pods.cluster import Cluster
from harness.kube.pods.references import conceal_referenced
from harness.kube.pods.spec import Program, mirrored
from harness.kube.pods.volume import SharedVolume
from harness.kube.training.kind import JobRequest


@declares(
    needs=[Need.PODS, Need.TRAINER, Need.ACCELERATOR, Need.OWN_RUNTIME],
    creates=["ConfigMap", "TrainingRuntime", "TrainJob"],
)
class OwnTraining:
    """The user's own runtime or image. `settings` is the target's `cluster.own_runtime`."""

    def __init__(self, cluster: Cluster) -> None:
        own_runtime = cluster.settings.of(TrainerKeys).own_runtime
        assert own_runtime
        self._cluster = cluster
        self.settings = own_runtime

    @cached_property
    def _plan(self) -> RuntimePlan:
        cluster, own = self._cluster, self.settings
        path = cluster.path(own.kind, own.name)
        spec = cluster.client.send("GET", path)["spec"] if own.name else self._around_image()
        own = own.model_copy(update={"image": own.image and mirrored(own.image, cluster.settings.mirror)})
        return RuntimePlan.of(spec, cluster.settings.model_copy(update={"own_runtime": own}))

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

    def submit(self, part: str, volume: SharedVolume, queue: JobQueue, priority: int) -> OwnJob:
        """A job whose checkpoint folder is a new and empty one on the volume."""
        cluster, name = self._cluster, self._cluster.name(part)
        volume.open()
        volume.agent.call("share", part)
        request = JobRequest(cluster, name, Program(in_jobset=True), labels=queue.labels(priority))
        plain, with_device = request.helper_pod(request.program), request.rank_pod(accelerator=self.one_pod)
        spec = self._plan.safe_copy(plain, with_device, volume.claim, f"{volume.folder}/{part}")
        runtime = cluster.render("training-runtime", name, extra_labels={OWNER_LABEL: name}, copy_of=spec)
        job = job_manifest(request)
        volumes = Volumes(self.settings.writable, volume.claim, cluster.run_name)
        runtime, job = volumes.guarded(runtime, job)
        admitted = list(self._as_admitted(runtime))
        for words in filter(None, map(volumes.unguarded, admitted)):
            raise Skip(Missing.UNSAFE, words, f"If your script may, name that in {KEY}.")
        self._keep_values_out_of_logs(name, [runtime, job, *admitted])
        cluster.watch_ours("TrainJob")
        cluster.create(runtime)
        return OwnJob(cluster, cluster.create(job), volume, part, self._plan.trainer["name"], volumes)

    def list_what_is_left_out(self) -> None:
        """Put in the report what C21 does not check of it."""
        if (nodes := self._plan.nodes) > 1:
            why = f"The runtime has {nodes} nodes, and C21 runs it on one."
            not_checked("Resuming on several nodes", why)
        not_checked(
            "Repeated and abrupt interruptions",
            "C21 makes one clean preemption, with the pod's full grace period. It kills no process, loses no "
            "node and tears no checkpoint.",
        )
        if self.settings.saved_pattern:
            why = "With cluster.own_runtime.saved_pattern, the step is the one that the script logs."
            not_checked("The step inside each checkpoint", why)

    def _as_admitted(self, runtime: Object) -> Iterator[Object]:
        """Its pods with what the site's webhooks add. One that is refused is checked once it exists."""
        cluster = self._cluster
        place = {"name": f"{cluster.prefix}trial", "namespace": cluster.namespace}
        for pod in pods_in(runtime):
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

    def _around_image(self) -> Object:
        """A pod as locked down as the harness's own, but with no bound on what a real script takes."""
        pod = self._cluster.pod_manifest(f"{self._cluster.prefix}image", Program())["spec"]
        theirs = {"command": None, "workingDir": None, "volumeMounts": None, "resources": {"limits": None}}
        wanted = ("restartPolicy", "securityContext", "terminationGracePeriodSeconds")
        kept = {key: pod[key] for key in wanted if key in pod}
        return around_container(kept | {"containers": [merged(pod["containers"][0], theirs)]})
