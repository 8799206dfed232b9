"""Submits TrainJobs, each with a namespaced runtime of its own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from harness.core.capabilities import Need
from harness.core.cases.footprint import declares
from harness.core.errors import Failure
from harness.kube.case.placeholder import observation
from harness.kube.case.queueing import JobQueue
from harness.kube.case.refusals import Rejected
from harness.kube.case.run_scope import wire_form
from harness.kube.labels import OWNER_LABEL
from harness.kube.objects import Object, name_of
from harness.kube.operators.trainer.facts import TrainerFacts
from harness.kube.operators.trainer.recipes import Recipe
from harness.kube.operators.trainer.train_job import TrainJob
from harness.kube.pods.cluster import Cluster
from harness.kube.pods.pod import Pod
from harness.kube.pods.spec import Program, as_template, image_of
from harness.kube.pods.volume import SharedVolume


@observation
def _wrongly_accepted(name: str) -> str:
    raise Failure(f"TrainJob {name} was accepted, though its runtime does not exist", expected="a refusal")


@dataclass(frozen=True)
class Draft:
    """A TrainJob that is rendered and not yet submitted. Its runtime exists."""

    cluster: Cluster
    manifest: Object
    checkpoints: SharedVolume | None = None

    def dry_run(self) -> Object:
        """What the server says that it would store."""
        return self.cluster.dry_run(self.manifest, patient=True)

    def preview(self) -> bytes:
        """The body that would be sent, after the server has accepted it in a dry run."""
        self.dry_run()
        return wire_form(self.manifest)

    def exists(self) -> bool:
        return self.cluster.client.get(self.cluster.path("TrainJob", name_of(self.manifest))) is not None

    def submit(self) -> TrainJob:
        return TrainJob(self.cluster, self.cluster.create(self.manifest), self.checkpoints)


@declares(needs=[Need.TRAINER], creates=["ConfigMap", "TrainingRuntime", "TrainJob"])
@declares(when=["submit_ranks"], prefers=[Need.DEVICE, Need.TORCH, Need.TWO_NODES])
@declares(when=["set_suspended"], changes=["TrainJob"])
class Trainer:
    """Submits TrainJobs."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster

    def submit(self, work: Recipe | Program, **options: Any) -> TrainJob:
        """Takes the options of `draft`."""
        return self.draft(work, **options).submit()

    def draft(
        self,
        work: Recipe | Program,
        *,
        name: str = "training",
        queue: JobQueue | None = None,
        priority: int | None = None,
        accelerator: bool = False,
        nodes: int = 1,
        args: Sequence[str] = (),
        env: Mapping[str, str] | None = None,
        override: Object | None = None,
        avoid: Mapping[str, str] | None = None,
        spread: bool = False,
    ) -> Draft:
        """`args`, `env` and `override` go in the TrainJob, and `work` in its runtime.
        With `accelerator` each pod holds one, as the queue counts them.
        With `spread` no two of its pods share a node."""
        cluster, name = self._cluster, self._cluster.name(name)
        volume = work.checkpoints if isinstance(work, Recipe) else None
        avoid = {OWNER_LABEL: name} if spread else avoid or {}
        program = replace(work.program() if isinstance(work, Recipe) else work, avoid=avoid, in_jobset=True)
        if accelerator:
            program = replace(program, accelerator=queue.unit if queue else cluster.accelerator)
        cluster.watch_ours("TrainJob")
        self._runtime(name, pod=as_template(cluster.pod_manifest(name, program)), rendezvous=nodes > 1)
        values = {
            "nodes": nodes,
            "image": image_of(program, cluster.settings),
            "args": list(args),
            "env": env,
        }
        manifest = self._manifest(name, queue, priority, **values, override=override)
        if volume:
            volume.wait_bound()
        return Draft(cluster, cluster.routed(manifest), volume)

    def start_saving(self, recipe: Recipe, queue: JobQueue, **options: Any) -> tuple[TrainJob, Pod]:
        """Low-priority training on one accelerator, and its pod, once that has saved a checkpoint."""
        job = self.submit(recipe, queue=queue, priority=10, accelerator=True, **options)
        return job, job.wait_saving()

    def submit_ranks(self, nodes: int) -> tuple[TrainJob, str]:
        """A job whose ranks make a sum: over NCCL given devices and a torch image, else over TCP."""
        cluster = self._cluster
        nccl = (
            cluster.case.has(Need.DEVICE)
            and cluster.case.has(Need.TORCH)
            and cluster.facts.accelerators >= nodes
        )
        cluster.lease_accelerators(nodes if nccl else 0)
        program = Program("ranks", ["nccl"] if nccl else [], torch=nccl)
        counts = cluster.facts.node_counts  # None where they are hidden, or come on demand
        spread = counts["device" if nccl else "plain"] >= nodes if counts else cluster.settings.autoscaled
        return self.submit(program, nodes=nodes, accelerator=nccl, spread=spread), "nccl" if nccl else "tcp"

    def wait_each_gets_a_pod(self, *jobs: TrainJob) -> None:
        """One wait for all, so that a failure tells of each job and not only of the first."""

        def stuck() -> str:
            return " | ".join(
                f"{job.title} is admitted, no pod; {job.describe()}" for job in jobs if not job.pods()
            )

        self._cluster.observer.wait(
            "each job to get its pod", lambda: not stuck(), self._cluster.deadline("pod_created"), stuck
        )

    def refusal_without_runtime(self, *, queued: bool | None = None) -> str:
        """The server's words on a TrainJob that names no existing runtime.

        It can make no pod, so by default it is queued only if the site first refuses it for something else.
        """
        cluster, name = self._cluster, self._cluster.name("orphan")
        try:
            cluster.create(self._manifest(name, None, None), patient=False, inert=not queued)
        except Rejected as rejected:
            words = str(rejected.observed)
            beside_the_point = queued is None and "runtime" not in words.lower()
            return self.refusal_without_runtime(queued=True) if beside_the_point else words
        return _wrongly_accepted(name)

    def _runtime(self, name: str, **values: Any) -> None:
        given = {"copy_of": None} | values
        self._cluster.create(
            self._cluster.render("training-runtime", name, extra_labels={OWNER_LABEL: name}, **given)
        )

    def _manifest(self, name: str, queue: JobQueue | None, priority: int | None, **values: Any) -> Object:
        given = {"nodes": 1, "image": None, "args": None, "env": None, "override": None} | values
        labels = queue.labels(priority) if queue else {}
        field = self._cluster.facts.of(TrainerFacts).override_field
        return self._cluster.render(
            "train-job", name, extra_labels=labels, runtime=name, override_field=field, **given
        )
