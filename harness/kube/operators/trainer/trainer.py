"""Submits TrainJobs, each with a namespaced runtime of its own."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypedDict, Unpack

from harness.core.capabilities import Need
from harness.core.cases.footprint import declares
from harness.core.errors import Failure, Inconclusive
from harness.kube.case.placeholder import observation
from harness.kube.case.queueing import JobQueue
from harness.kube.case.refusals import Rejected
from harness.kube.labels import OWNER_LABEL
from harness.kube.objects import Object, name_of
from harness.kube.operators.trainer.operator import TrainerFacts
from harness.kube.operators.trainer.train_job import TrainJob
from harness.kube.pods.cluster import Cluster, ClusterFixture
from harness.kube.pods.pod import Pod
from harness.kube.pods.spec import Program, as_template, image_of
from harness.kube.pods.volume import SharedVolume
from harness.kube.training.recipes import Recipe

_BY_TRAINER = 'admission webhook "[^"]*trainer[^"]*" denied'
_TRIES = 10


class JobOptions(TypedDict, total=False):
    name: str
    queue: JobQueue | None
    priority: int
    accelerator: bool
    nodes: int
    args: Sequence[str]
    env: Mapping[str, str]
    override: Object
    avoid: Mapping[str, str]
    spread: bool


def job_manifest(cluster: Cluster, name: str, options: JobOptions, image: str | None = None) -> Object:
    """A TrainJob on the runtime of the same name."""
    labels = queue.labels(options.get("priority")) if (queue := options.get("queue")) else {}
    values = {key: options.get(key) for key in ("args", "env", "override")}
    values |= {
        "nodes": options.get("nodes", 1),
        "override_field": cluster.facts.of(TrainerFacts).override_field,
    }
    return cluster.render("train-job", name, labels, runtime=name, image=image, **values)


@observation
def _says(words: str, pattern: str) -> bool:
    return bool(re.search(pattern, words))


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

    def exists(self) -> bool:
        """Whether the server has a TrainJob of its name."""
        return self.cluster.client.get(self.cluster.path("TrainJob", name_of(self.manifest))) is not None

    def submit(self) -> TrainJob:
        """Create it, without waiting."""
        return TrainJob(self.cluster, self.cluster.create(self.manifest), self.checkpoints)


@declares(needs=[Need.TRAINER], creates=["ConfigMap", "TrainingRuntime", "TrainJob"])
@declares(when=["submit_ranks"], prefers=[Need.DEVICE, Need.TORCH, Need.TWO_NODES])
@declares(when=["set_suspended"], changes=["TrainJob"])
class Trainer(ClusterFixture):
    """Submits TrainJobs."""

    def submit(self, work: Recipe | Program, **options: Unpack[JobOptions]) -> TrainJob:
        """Create a TrainJob, with a runtime of its own that runs `work`, without waiting. The options are:

        `name`, the end of its name; `queue`, and its `priority` there; `nodes`, how many pods it has (1);
        `accelerator`, whether each holds one; `spread`, whether each needs a node of its own; `avoid`, the labels
        of pods that they share no node with; and `args`, `env` and `override` (a part of a pod's spec), which
        go in the TrainJob and not in its runtime.
        """
        return self.draft(work, **options).submit()

    def draft(self, work: Recipe | Program, **options: Unpack[JobOptions]) -> Draft:
        """Do all of `submit` but create the TrainJob."""
        cluster, name = self._cluster, self._cluster.name(options.get("name", "training"))
        program, volume = (work.program(), work.checkpoints) if isinstance(work, Recipe) else (work, None)
        avoid = {OWNER_LABEL: name} if options.get("spread") else options.get("avoid", {})
        program = replace(program, avoid=avoid, in_jobset=True)
        if options.get("accelerator"):
            queue = options.get("queue")
            program = replace(program, accelerator=queue.unit if queue else cluster.accelerator)
        cluster.watch_ours("TrainJob")
        pod = as_template(cluster.pod_manifest(name, program))
        values = {"copy_of": None, "pod": pod, "rendezvous": options.get("nodes", 1) > 1}
        cluster.create(cluster.render("training-runtime", name, {OWNER_LABEL: name}, **values))
        manifest = job_manifest(cluster, name, options, image_of(program, cluster.settings))
        if volume:
            volume.wait_bound()
        return Draft(cluster, cluster.routed(manifest), volume)

    def start_saving(
        self, recipe: Recipe, queue: JobQueue, avoid: Mapping[str, str] = {}
    ) -> tuple[TrainJob, Pod]:
        """Training of priority 10 on one accelerator, and its pod, once that has saved a checkpoint."""
        job = self.submit(recipe, queue=queue, priority=10, accelerator=True, avoid=avoid)
        return job, job.wait_saving()

    def submit_ranks(self, nodes: int) -> tuple[TrainJob, str]:
        """A job whose ranks make a sum, which each prints in the event `summed`, and its transport: `nccl`
        given devices and a torch image, else `tcp`.
        """
        cluster = self._cluster
        nccl = all(map(cluster.case.has, (Need.DEVICE, Need.TORCH))) and cluster.facts.accelerators >= nodes
        cluster.lease_accelerators(nodes if nccl else 0)
        program = Program("ranks", ["nccl"] if nccl else [], torch=nccl)
        counts = cluster.facts.node_counts  # None where they are hidden, or come on demand
        spread = counts["device" if nccl else "plain"] >= nodes if counts else cluster.settings.autoscaled
        return self.submit(program, nodes=nodes, accelerator=nccl, spread=spread), "nccl" if nccl else "tcp"

    def wait_each_gets_a_pod(self, *jobs: TrainJob) -> None:
        """Wait until each of these admitted jobs has a pod. A failure tells of all that have none."""

        def stuck() -> str:
            without = [job for job in jobs if not job.pods()]
            return " | ".join(f"{job.title} is admitted, no pod; {job.describe()}" for job in without)

        self._cluster.wait("each job to get its pod", lambda: not stuck(), "pod_created", stuck)

    def refusal_without_runtime(self) -> str:
        """The server's words on a TrainJob whose runtime does not exist. The case fails if it is accepted."""
        words = self._refusal(queued=False)
        # It can make no pod, so it is queued only if the site first refuses it for something else.
        return words if _says(words, "(?i)runtime") else self._refusal(queued=True)

    def refusal_by_webhook(self) -> str:
        """Likewise, but the words of Trainer's own webhook: a refusal by a policy or by Kueue proves nothing of it."""
        # Webhooks run side by side and only the first refusal is told, so Kueue's may hide Trainer's for a try.
        for queued in (False, True) * _TRIES:
            if _says(words := self._refusal(queued=queued), _BY_TRAINER):
                return words
        raise Inconclusive(f"The job was refused before Trainer's webhook saw it: {words}", code="site_rule")

    def _refusal(self, *, queued: bool) -> str:
        cluster, name = self._cluster, self._cluster.name("orphan")
        try:
            cluster.create(job_manifest(cluster, name, {}), patient=False, inert=not queued)
        except Rejected as rejected:
            return str(rejected.observed)
        return _wrongly_accepted(name)
