"""The pod sets of Kubernetes' own kinds."""

from collections.abc import Iterator
from dataclasses import replace

from harness.kube.inventory.jobs import (
    Flaw,
    GenericJob,
    JobReader,
    PodSet,
    count_at,
    if_true,
    is_elastic,
    kueue_annotations,
    pods_of,
    surge_of,
)
from harness.kube.inventory.objects import FieldRef, GroupKind, Inventory, KubeObject
from harness.kube.inventory.scaling import AUTOSCALER, scaled
from harness.kube.inventory.schema import TEXT, validate, whole_number
from harness.kube.operators.kueue.names import DEFAULT_QUEUE, GROUP, QUEUE_LABEL

JOB_KIND = GroupKind("batch", "Job")
CRON_JOB_KIND = GroupKind("batch", "CronJob")
_LOCAL_QUEUE = GroupKind(GROUP, "LocalQueue")
# Kueue queues each of these whole, and so leaves alone what it makes.
_QUEUED_WHOLE = {
    "JobSet",
    "TrainJob",
    "RayJob",
    "RayService",
    "MPIJob",
    "AppWrapper",
    "LeaderWorkerSet",
    "Pod",
}


def job_pods(name: str, spec: FieldRef, copies: int = 1) -> PodSet:
    """The pods that a Job with this spec runs at once."""
    validate(spec, {})
    parallel = count_at(spec.at("parallelism"))
    count = copies * min(parallel, count_at(spec.at("completions"), parallel))
    return pods_of(name, count, spec.at("template"))


def controller_of(obj: KubeObject) -> tuple[str, str] | None:
    """Its kind and its name."""
    owners = validate(obj.at("metadata", "ownerReferences"), [{"kind": TEXT, "name": TEXT}]) or []
    return next(((one.get("kind"), one.get("name")) for one in owners if one.get("controller")), None)


def stands_alone(obj: KubeObject, inventory: Inventory) -> bool:
    """Whether it is live work that no other object stands for. What an unknown operator made is such."""
    owner = controller_of(obj)
    spoken_for = owner and (owner[0] in _QUEUED_WHOLE or inventory.has(*owner, obj.namespace))
    return not (spoken_for or obj.has_ended)


def _batch(job: FieldRef, inventory: Inventory) -> GenericJob:
    validate(job, {"metadata": {"labels": {}}})
    spec, pods = job.at("spec"), job_pods("main", job.at("spec"))
    own, of_pods = job.at("metadata", "labels"), spec.at("template", "metadata", "labels")
    # The server gives a Job that has no labels those of its pods.
    read = GenericJob(job.obj, [pods], [own if own.value or not of_pods.value else of_pods])
    read.suspended = if_true(spec.at("suspend"))
    if pods.ref.at("restartPolicy").value not in ("Never", "OnFailure"):
        problem = "A Job's pods must have the restartPolicy Never or OnFailure."
        read.flaws.append(Flaw(pods.ref.at("restartPolicy"), problem, "Set it to Never.", "the server"))
    takes_all = inventory.find(_LOCAL_QUEUE, DEFAULT_QUEUE, job.obj.namespace)
    if of_pods.at(QUEUE_LABEL).value and not (read.label(QUEUE_LABEL) or takes_all):
        return replace(
            read, pod_sets=[replace(pods, count=1)], labels=[of_pods], replicas=1, queues_pods=True
        )
    if fewest := kueue_annotations(job.at("metadata")).get("job-min-parallelism"):
        if is_elastic(job.at("metadata"), inventory):
            read.flaws.append(Flaw(fewest, "An elastic Job cannot be admitted in part.", "Remove it."))
        elif not 0 < (number := whole_number(fewest.value)) < pods.count:
            problem = f"It must be at least 1, and less than the Job's {pods.count} pods."
            read.flaws.append(
                Flaw(fewest, problem, f"Set it to {pods.count - 1}." if pods.count > 1 else "Remove it.")
            )
        elif inventory.platform.gate("PartialAdmission"):
            read.pod_sets = [replace(pods, count=number, full_count=pods.count)]
    return read


def _job(obj: KubeObject, inventory: Inventory) -> Iterator[GenericJob]:
    if stands_alone(obj, inventory):
        yield _batch(obj.at(), inventory)


def _cron_job(obj: KubeObject, inventory: Inventory) -> Iterator[GenericJob]:
    yield replace(_batch(obj.at("spec", "jobTemplate"), inventory), owner="Job")


def _replicated(obj: KubeObject, inventory: Inventory) -> Iterator[GenericJob]:
    if not stands_alone(obj, inventory):
        return
    validate(obj.at("spec"), {})
    pods, own = pods_of("main", 1, obj.at("spec", "template")), obj.at("metadata", "labels")
    labels = [obj.at("spec", "template", "metadata", "labels"), own]
    job = GenericJob(obj, [pods], labels, owner=obj.kind.name, queues_pods=True)
    if obj.kind.name == "Deployment":
        job = scaled(job, inventory)
        yield replace(job, surge=surge_of(job.replicas or 0, obj.at("spec", "strategy")))
    elif labels[0].at(QUEUE_LABEL).value and not own.at(QUEUE_LABEL).value:
        yield scaled(job, inventory)
    else:
        whole = replace(pods, count=count_at(obj.at("spec", "replicas")))
        idle = "" if whole.count else "It has no replicas."
        yield replace(
            job, pod_sets=[whole], replicas=1, queues_pods=inventory.platform.kueue < (0, 17), idle=idle
        )


READERS = (
    JobReader(JOB_KIND, _job),
    JobReader(CRON_JOB_KIND, _cron_job),
    JobReader(GroupKind("apps", "Deployment"), _replicated, (AUTOSCALER,)),
    JobReader(GroupKind("apps", "StatefulSet"), _replicated, (AUTOSCALER,)),
)
