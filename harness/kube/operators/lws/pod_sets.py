"""The pods of one group of a LeaderWorkerSet, of which Kueue makes one Workload."""

from collections.abc import Iterator
from dataclasses import replace

from harness.kube.inventory.builtin_jobs import stands_alone
from harness.kube.inventory.jobs import GenericJob, JobReader, count_at, pods_of, share_of
from harness.kube.inventory.objects import GroupKind, Inventory, KubeObject
from harness.kube.inventory.scaling import AUTOSCALER, scaled
from harness.kube.inventory.schema import SHARE, validate


def _groups(obj: KubeObject, inventory: Inventory) -> Iterator[GenericJob]:
    if not stands_alone(obj, inventory):
        return
    validate(obj.at(), {"spec!": {"leaderWorkerTemplate!": {"workerTemplate!": {}}}})
    group = obj.at("spec", "leaderWorkerTemplate")
    leaders = (
        [] if group.at("leaderTemplate").value is None else [pods_of("leader", 1, group.at("leaderTemplate"))]
    )
    count = max(count_at(group.at("size")) - len(leaders), 0)
    workers = pods_of("worker" if leaders else "main", count, group.at("workerTemplate"))
    job = GenericJob(obj, [*leaders, workers], [obj.at("metadata", "labels")], owner=obj.kind.name)
    job = scaled(job, inventory)
    surge = validate(obj.at("spec", "rolloutStrategy", "rollingUpdateConfiguration", "maxSurge"), SHARE)
    idle = "" if job.replicas else "It has no replicas."
    yield replace(job, surge=share_of(job.replicas or 0, surge or 0), idle=idle)


READERS = (JobReader(GroupKind("leaderworkerset.x-k8s.io", "LeaderWorkerSet"), _groups, (AUTOSCALER,)),)
