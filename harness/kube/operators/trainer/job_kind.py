"""The job kind `trainjob`: a TrainJob with a namespaced runtime of its own."""

from typing import TYPE_CHECKING

from harness.core.capabilities import Need
from harness.core.cases.footprint import declares
from harness.kube.labels import OWNER_LABEL
from harness.kube.objects import Object
from harness.kube.operators.jobset.expiry import end_at_expiry
from harness.kube.operators.trainer.operator import TRAIN_JOB, TrainerFacts
from harness.kube.pods.spec import image_of
from harness.kube.training.kind import JobKind, JobRequest

if TYPE_CHECKING:
    from harness.kube.own.copy import Original, OwnCopy


def job_manifest(request: JobRequest, image: str | None = None) -> Object:
    """A TrainJob on the runtime of the same name."""
    return request.render(
        "train-job",
        runtime=request.name,
        image=image,
        nodes=request.nodes,
        args=list(request.args),
        env=dict(request.env),
        override=request.override,
        override_field=request.cluster.facts.of(TrainerFacts).override_field,
    )


@declares(needs=[Need.TRAINER], creates=["TrainingRuntime", "TrainJob"])
@declares(when=["set_suspended"], changes=["TrainJob"])
class TrainJobKind(JobKind):
    kind, makes = TRAIN_JOB, ("JobSet",)
    restarts, spares_evictions = "gang", True
    ignores_leaving_pods = True

    def render(self, request: JobRequest) -> Object:
        cluster, name = request.cluster, request.name
        # The job's own settings go in the TrainJob, from which Trainer must bring them to the pod.
        pod = JobRequest(cluster, name, request.program, annotations=request.annotations).rank_pod(
            in_jobset=True
        )
        values: Object = {"copy_of": None, "pod": pod, "rendezvous": request.nodes > 1}
        if request.retries is not None:
            from harness.kube.inventory.restarts import JOB_SETTINGS, failure_policy  # few runs need it

            values |= {"failure_policy": failure_policy(request.retries), "job_settings": JOB_SETTINGS}
        runtime = cluster.render("training-runtime", name, {OWNER_LABEL: name}, **values)
        if request.retries is not None:
            end_at_expiry(runtime["spec"]["template"]["spec"], cluster.lifetime)
        cluster.create(runtime)
        return job_manifest(request, image_of(request.program, cluster.settings))

    def copy_of(self, original: "Original") -> "OwnCopy":
        from harness.kube.operators.trainer.own_copy import TrainJobCopy

        return TrainJobCopy(original)

    def malformed(self, request: JobRequest) -> tuple[Object, str]:
        return job_manifest(request), "runtime"
