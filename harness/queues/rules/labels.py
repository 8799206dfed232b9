"""The rule on Kueue's labels and annotations that stand where Kueue does not read them."""

from collections.abc import Iterator
from typing import NamedTuple

from harness.core.support.documents import closest
from harness.core.support.nested import dotted, leaves
from harness.kube.inventory.jobs import GenericJob
from harness.kube.inventory.objects import NAMESPACE, FieldRef
from harness.kube.operators.kueue.names import GROUP, QUEUE_LABEL
from harness.queues.findings import Finding, failure, failure_if, warning
from harness.queues.model import kinds, management, other_work, topology
from harness.queues.model.setup import QueueSetup, Workload
from harness.queues.rule_ids import RuleId

_LABELS = ("queue-name", "priority-class", "max-exec-time-seconds")
_OF_A_BATCH_JOB = ("job-min-parallelism", "job-completions-equal-parallelism")
_WRITTEN_BY_PEOPLE = (*_LABELS, *_OF_A_BATCH_JOB, "elastic-job", *topology.ANNOTATIONS)
# Kueue's others, which are near enough to one of those to be taken for a slip.
_OTHERS = (
    "pod-",
    "job-owner",
    "job-uid",
    "local-queue",
    "cluster-queue",
    "priority-boost",
    "podset-replica",
    "prebuilt-",
)


class Stray(NamedTuple):
    ref: FieldRef
    meant: str
    fix: str


def is_split(job: GenericJob) -> bool:
    """Whether it is a Job that names its queue only on its pods."""
    return job.obj.kind.group == "batch" and job.queues_pods


def _own_metadata(job: GenericJob) -> FieldRef:
    return job.obj.at(*(("spec", "jobTemplate") if job.obj.kind.name == "CronJob" else ()), "metadata")


def _home(setup: QueueSetup, job: GenericJob, name: str) -> FieldRef | str | None:
    """Where Kueue would read it, or why nowhere. None if it is there already."""
    key, own = f"{GROUP}/{name}", _own_metadata(job)
    if name in _LABELS:
        found = management.queue_label(job, setup.release.kueue) if key == QUEUE_LABEL else job.label(key)
        is_read = key != QUEUE_LABEL if is_split(job) else found
        return None if job.is_template or is_read else own.at("labels")
    if name in topology.ANNOTATIONS:
        if not job.pod_sets or any(name in pods.annotations for pods in job.pod_sets):
            return None
        pods = max(job.pod_sets, key=lambda pods: pods.count)
        is_its_own = pods.template is not None and pods.template.obj is job.obj
        return (
            pods.template.at("metadata", "annotations")
            if pods.template and is_its_own
            else "its pods' annotations"
        )
    if name in _OF_A_BATCH_JOB and job.obj.kind.group != "batch":
        return ""
    return None if own.at("annotations", key).value is not None else own.at("annotations")


def strays_of(setup: QueueSetup, job: GenericJob) -> list[Stray]:
    found = []
    written = {key: value for key, value in job.obj.body.items() if key != "status"}
    for key, _ in leaves(written):
        group, _, name = str(key[-1]).rpartition("/")
        if key[-2:-1] not in (("labels",), ("annotations",)) or not group.casefold().startswith("kueue"):
            continue
        meant = (
            None if name.startswith(_OTHERS) or name == "podset" else closest(name, _WRITTEN_BY_PEOPLE, 0.65)
        )
        if meant and (home := _home(setup, job, meant)) is not None:
            where = dotted(home.key) if isinstance(home, FieldRef) else home
            right = f"{GROUP}/{meant}"
            if not where:
                fix = "Remove it: Kueue reads it only on a Job."
            elif key[-1] == right:
                fix = f"Move it to {where}."
            else:
                fix = f"Write {right}." if where == dotted(key[:-1]) else f"Write {right}, in {where}."
            found.append(Stray(job.obj.at(*key), right, fix))
    return found


def without_effect(setup: QueueSetup) -> Iterator[Finding]:
    for workload in (one for one in setup.workloads if one.job.obj.kind != kinds.WORKLOAD):
        yield from _on_the_pods(workload) if workload.job.opaque else _of_a_job(setup, workload)
    for namespace in setup.inventory.of(NAMESPACE):
        if (ref := namespace.at("metadata", "labels", QUEUE_LABEL)).value:
            problem = "Kueue does not read this on a Namespace."
            fix = "Remove it. A LocalQueue named default takes the work that names no queue."
            yield warning(ref, problem, fix, rule=RuleId.MISPLACED_LABEL)


def _on_the_pods(workload: Workload) -> Iterator[Finding]:
    job = workload.job
    is_a_gang = job.obj.kind in other_work.INTEGRATED or job.obj.kind.name in ("JobSet", "TrainJob")
    if (
        is_a_gang
        and workload.queue_label
        and not other_work.is_queued_whole(job)
        and workload.queue_label.key[0] == "spec"
    ):
        problem = "Kueue does not read this here, so at best it queues each pod by itself, and not the job as a whole."
        yield warning(
            workload.queue_label, problem, "Move it to metadata.labels.", rule=RuleId.MISPLACED_LABEL
        )


def _of_a_job(setup: QueueSetup, workload: Workload) -> Iterator[Finding]:
    job, rule = workload.job, RuleId.MISPLACED_LABEL
    for ref, meant, fix in setup.once(strays_of, job):
        if meant != QUEUE_LABEL:
            yield warning(ref, "Kueue does not read this, so it has no effect.", fix, rule=rule)
        elif job.suspended and (is_split(job) or not workload.local):
            problem = "Kueue does not read this, and the job is created suspended, so nothing ever starts it."
            yield failure(ref, problem, fix, rule=RuleId.NEVER_RESUMED, stops=(("unmanaged", workload),))
        elif is_split(job) and setup.manages_kind(job) is not False:
            problem = (
                "The Job has labels of its own, and not this one, so Kueue queues each pod by itself, "
                "and not the Job."
            )
            yield warning(ref, problem, fix, rule=rule)
        elif workload.local and not is_split(job):
            yield warning(
                ref,
                "Kueue does not read this, so the LocalQueue named default takes the job.",
                fix,
                rule=rule,
            )
        else:
            problem = "Kueue does not read this, so the job runs outside any quota."
            yield Finding(
                failure_if(is_split(job)),
                ref,
                problem,
                fix,
                rule=rule,
                stops=(("unmanaged", workload),) * is_split(job),
            )
