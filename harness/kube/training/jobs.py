"""Submits jobs, of whichever kind a case runs on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypedDict, Unpack

from harness.core.capabilities import Need
from harness.core.cases.footprint import declares
from harness.core.cases.kinds import JOB
from harness.core.errors import Failure, Missing, Skip
from harness.core.support.nested import merged
from harness.core.timeline import not_checked
from harness.kube.case.placeholder import observation
from harness.kube.case.queueing import JobQueue
from harness.kube.case.refusals import Rejected
from harness.kube.labels import FAULTY_LABEL, OWNER_LABEL, RANK_LABEL
from harness.kube.objects import Object, name_of
from harness.kube.pods.cluster import Cluster, ClusterFixture
from harness.kube.pods.pod import Pod
from harness.kube.pods.spec import Program
from harness.kube.pods.volume import SharedVolume
from harness.kube.training.job import TrainingJob
from harness.kube.training.kind import JobKind, JobRequest
from harness.kube.training.recipes import Recipe

_RETRIES_FOR_EVICTIONS = 5
_FAULTY = {"metadata": {"labels": {FAULTY_LABEL: "true"}}}


class JobOptions(TypedDict, total=False):
    name: str
    queue: JobQueue | None
    priority: int | None
    accelerator: bool
    nodes: int
    args: Sequence[str]
    env: Mapping[str, str]
    override: Object
    avoid: Mapping[str, str]
    spread: bool
    retries: int


@observation
def _names(words: str, cause: str) -> bool:
    return cause.lower() in words.lower()


@observation
def _wrongly_accepted(manifest: Object, cause: str) -> str:
    message = f"{manifest['kind']} {name_of(manifest)} was accepted, though its {cause} is not valid"
    raise Failure(message, expected="a refusal")


@dataclass(frozen=True)
class Draft:
    """A job that is rendered and not yet submitted. What it refers to, such as its runtime, exists."""

    cluster: Cluster
    manifest: Object
    checkpoints: SharedVolume | None
    _kind: JobKind
    _handle: type[TrainingJob]

    def dry_run(self) -> Object:
        """What the server says that it would store."""
        return self.cluster.dry_run(self.manifest, patient=True)

    def exists(self) -> bool:
        """Whether the server has a job of its name."""
        return self.cluster.client.get(self.cluster.path(self._kind.kind, name_of(self.manifest))) is not None

    def submit(self) -> TrainingJob:
        """Create it, without waiting."""
        return self._handle(self.cluster, self.cluster.create(self.manifest), self._kind, self.checkpoints)


@declares(creates=["ConfigMap"])
@declares(when=["submit_ranks"], prefers=[Need.DEVICE, Need.TORCH, Need.TWO_NODES])
class TrainingJobs(ClusterFixture):
    """Submits jobs of the kind that the case runs on: its variant's, or else the target's first."""

    family: str | None = JOB.name
    _handle = TrainingJob

    @cached_property
    def _kind(self) -> JobKind:
        kind: JobKind = JOB.load(self._cluster.case.spec.kinds[JOB.name])()
        return kind

    def submit(self, work: Recipe | Program, **options: Unpack[JobOptions]) -> TrainingJob:
        """Create a job whose ranks run `work`, without waiting. The options are:

        `name`, the end of its name; `queue`, and its `priority` there; `nodes`, how many ranks it has (1);
        `accelerator`, whether each holds one; `spread`, whether each needs a node of its own; `avoid`, the labels
        of pods that they share no node with; and `args`, `env` and `override` (a part of a pod's spec), which
        go in a TrainJob itself and not in its runtime. With `retries`, a kind that restarts gets the settings
        of the recovery cases.
        """
        return self.draft(work, **options).submit()

    def draft(self, work: Recipe | Program, **options: Unpack[JobOptions]) -> Draft:
        """Do all of `submit` but create the job."""
        program, volume = (work.program(), work.checkpoints) if isinstance(work, Recipe) else (work, None)
        request = self._request(program, options)
        if volume and (queue := options.get("queue")) and queue.evicts_pods:
            request = replace(request, retries=self._retries_to_resume(request.nodes))
        return self._draft(self._kind.render(request), volume)

    def start_saving(
        self, recipe: Recipe, queue: JobQueue, avoid: Mapping[str, str] = {}
    ) -> tuple[TrainingJob, Pod]:
        """Training of priority 10 on one accelerator, and its pod, once that has saved a checkpoint."""
        job = self.submit(recipe, queue=queue, priority=10, accelerator=True, avoid=avoid)
        return job, job.wait_saving()

    def submit_ranks(self, nodes: int) -> tuple[TrainingJob, str]:
        """A job whose ranks make a sum, which each prints in the event `summed`, and its transport: `nccl`
        given devices and a torch image that its kind can run, else `tcp`.
        """
        cluster = self._cluster
        nccl = all(map(cluster.case.has, (Need.DEVICE, Need.TORCH))) and cluster.facts.accelerators >= nodes
        nccl = nccl and not self._kind.image(cluster.settings)
        cluster.lease_accelerators(nodes if nccl else 0)
        program = Program("ranks", ["nccl"] if nccl else [], torch=nccl)
        counts = cluster.facts.node_counts  # None where they are hidden, or come on demand
        spread = counts["device" if nccl else "plain"] >= nodes if counts else cluster.settings.autoscaled
        return self.submit(program, nodes=nodes, accelerator=nccl, spread=spread), "nccl" if nccl else "tcp"

    def can_be_rejected(self) -> bool:
        """Whether the kind has a job that the server stores and its operator then rejects."""
        return type(self._kind).rejected is not JobKind.rejected

    def submit_rejected(self, queue: JobQueue) -> TrainingJob | None:
        """Submit such a job, of one accelerator. None, and listed as not checked, if the server refuses it."""
        request = self._request(Program(), {"name": "rejected", "queue": queue, "accelerator": True})
        manifest = self._kind.rejected(request)
        assert manifest, "A kind that overrides `rejected` must return a job"
        try:
            return self._draft(merged(manifest, _FAULTY), None).submit()
        except Rejected as refusal:
            not_checked("The quota of a rejected job", f"It never reached its queue. {refusal}")
            return None

    def can_be_malformed(self) -> bool:
        """Whether the kind has a job that the server must refuse, as a TrainJob whose runtime does not exist."""
        return type(self._kind).malformed is not JobKind.malformed

    def require_malformed_refused(self) -> None:
        """Submit such a job, and see it refused for that reason."""
        words, cause = self._refusal_naming_its_cause()
        if not _names(words, cause):
            raise Failure(f"It was refused for another reason: {words}")

    def wait_each_gets_a_pod(self, *jobs: TrainingJob) -> None:
        """Wait until each of these admitted jobs has a pod. A failure tells of all that have none."""

        def stuck() -> str:
            without = [job for job in jobs if not job.pods()]
            return " | ".join(f"{job.title} is admitted, no pod; {job.describe()}" for job in without)

        self._cluster.wait("each job to get its pod", lambda: not stuck(), "pod_created", stuck)

    def _request(self, program: Program, options: JobOptions) -> JobRequest:
        cluster, queue = self._cluster, options.get("queue")
        name, image = cluster.name(options.get("name", "training")), self._kind.image(cluster.settings)
        if image and program.torch:
            raise Skip(
                Missing.UNSUPPORTED,
                f"The pods of a {self._kind.kind.name} run the image {image}, and this needs the torch image",
                "Put another kind first in cluster.job_kinds.",
            )
        avoid = {OWNER_LABEL: name, RANK_LABEL: "true"} if options.get("spread") else options.get("avoid", {})
        program = replace(program, avoid=avoid, image=program.image or image)
        if options.get("accelerator"):
            program = replace(program, accelerator=queue.unit if queue else cluster.accelerator)
        nodes = options.get("nodes", 1)
        labels = queue.enter(name, options.get("priority"), nodes, {RANK_LABEL: "true"}) if queue else {}
        own = options.get("args", ()), options.get("env", {}), options.get("override", {})
        return JobRequest(cluster, name, program, nodes, labels, *own, retries=options.get("retries"))

    def _retries_to_resume(self, nodes: int) -> int:
        """Where a preemption takes a job's pods away, the job itself must bring them back."""
        kind = self._kind
        if kind.restarts == "gang" or (kind.spares_evictions and nodes == 1):
            return 0 if kind.spares_evictions else _RETRIES_FOR_EVICTIONS
        raise Skip(
            Missing.UNSUPPORTED,
            f"The scheduler preempts by evicting a pod, and a {kind.kind.name} then ends or restarts in part",
            "Run it on trainjob or jobset.",
        )

    def _draft(self, manifest: Object, volume: SharedVolume | None) -> Draft:
        self._cluster.watch_ours(self._kind.kind)
        if volume:
            volume.wait_bound()
        return Draft(self._cluster, self._cluster.routed(manifest), volume, self._kind, self._handle)

    def _refusal_naming_its_cause(self) -> tuple[str, str]:
        refusal = self._refusal(queued=False)
        # It is queued only if the site first refuses it for something else.
        return refusal if _names(*refusal) else self._refusal(queued=True)

    def _refusal(self, *, queued: bool) -> tuple[str, str]:
        """The server's words on a malformed job, and the word that they should hold."""
        malformed = self._kind.malformed(self._request(Program(), {"name": "orphan"}))
        assert malformed, "A kind that overrides `malformed` must return a job"
        manifest, cause = merged(malformed[0], _FAULTY), malformed[1]
        if not queued:  # so that it makes no pod outside a queue, even if it is accepted
            manifest = merged(manifest, self._kind.kind.suspension(True))
        try:
            self._cluster.create(manifest, patient=False, inert=not queued)
        except Rejected as rejected:
            return str(rejected.observed), cause
        return _wrongly_accepted(manifest, cause), cause


@declares(needs=[Need.PODS], creates=["ConfigMap"])
class Holders(ClusterFixture):
    """Submits jobs that only hold quota. They are of the kind that the case runs on, and are plain Jobs,
    which need no operator, where neither the target nor the case's id names a kind.
    """

    family, usual_kind = JOB.name, "job"

    def submit(self, queue: JobQueue, part: str, priority: int | None = None) -> TrainingJob:
        """Create a job that holds one accelerator in the queue until it is released, without waiting."""
        jobs = TrainingJobs(self._cluster)
        return jobs.submit(Program(), name=part, queue=queue, priority=priority, accelerator=True)
