"""The pods that a JobSet makes."""

from collections.abc import Iterator

from harness.kube.inventory.builtin_jobs import job_pods, stands_alone
from harness.kube.inventory.jobs import GenericJob, JobReader, PodSet, count_at, if_true
from harness.kube.inventory.objects import FieldRef, GroupKind, Inventory, KubeObject
from harness.kube.inventory.schema import TEXT, validate

REPLICATED_JOBS = [{"name!": TEXT, "template": {"metadata": {"labels": {}}}}]


def replicated_pods(jobs: FieldRef) -> list[PodSet]:
    validate(jobs, REPLICATED_JOBS)
    return [
        job_pods(one.value["name"], one.at("template", "spec"), count_at(one.at("replicas")))
        for one in jobs.each()
    ]


def _job_set(obj: KubeObject, inventory: Inventory) -> Iterator[GenericJob]:
    if stands_alone(obj, inventory) and (sets := replicated_pods(obj.at("spec", "replicatedJobs"))):
        yield GenericJob(
            obj, sets, [obj.at("metadata", "labels")], suspended=if_true(obj.at("spec", "suspend"))
        )


READERS = (JobReader(GroupKind("jobset.x-k8s.io", "JobSet"), _job_set),)
