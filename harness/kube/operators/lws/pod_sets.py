"""The pods of one group of a LeaderWorkerSet, of which Kueue makes one Workload."""

from collections.abc import Iterator
from dataclasses import replace

from harness.kube.inventory.builtin_jobs import stands_alone
from harness.kube.inventory.jobs import Flaw, GenericJob, JobReader, count_at, pods_of, share_of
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
    rollout = obj.at("spec", "rolloutStrategy", "rollingUpdateConfiguration")
    job.surge = share_of(job.replicas or 0, validate(rollout.at("maxSurge"), SHARE) or 0)
    none_may_go = rollout.at("maxUnavailable").value in (0, "0%")
    if none_may_go and job.surge == job.replicas and inventory.platform.kueue >= (0, 19):
        problem = (
            "With a surge of every group, Kueue takes a rollout for ended and leaves the new pods gated."
        )
        job.stalled_rollout = Flaw(rollout.at("maxUnavailable"), problem, "Set it to 1.")
    yield replace(job, idle="" if job.replicas else "It has no replicas.")


READERS = (JobReader(GroupKind("leaderworkerset.x-k8s.io", "LeaderWorkerSet"), _groups, (AUTOSCALER,)),)
