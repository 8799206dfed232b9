"""Warns of a job on several nodes that would not come back as a gang after it loses a rank."""

from collections.abc import Iterator

from harness.core.support.nested import dig
from harness.kube.inventory import restarts
from harness.kube.inventory.amounts import is_device
from harness.kube.inventory.jobs import GenericJob, PodSet
from harness.kube.inventory.objects import FieldRef
from harness.queues.findings import Finding, warning
from harness.queues.model.setup import QueueSetup
from harness.queues.rule_ids import RuleId


def not_as_a_gang(setup: QueueSetup) -> Iterator[Finding]:
    for job in dict.fromkeys(workload.job for workload in setup.workloads):
        ranks = list(filter(_holds_devices, job.pod_sets))
        size = sum(pods.full_count or pods.count for pods in ranks)
        if size > 1 and not job.is_template and (found := _gap(job, [pods.name for pods in ranks], size)):
            spec, gap = found
            problem = f"{job.title} has {size} ranks, and would not restart as a gang: {gap.problem}."
            ref = spec.at(*gap.key)
            yield warning(ref, problem, gap.fix, rule=RuleId.NO_GANG_RESTART, about=job.obj, cause=ref)


def _holds_devices(pods: PodSet) -> bool:
    limits = (dig(one, "resources", "limits", default={}) for one in pods.spec.get("containers", []))
    return bool(pods.spec.get("resourceClaims")) or any(is_device(name) for each in limits for name in each)


def _gap(job: GenericJob, training: list[str], size: int) -> tuple[FieldRef, restarts.Gap] | None:
    spec, gap = job.uses.at("spec", "template", "spec") if job.uses else job.obj.at("spec"), None
    match job.obj.kind.name:
        case "JobSet":
            gap = restarts.job_set_gap(spec.value, training, size)
        case "TrainJob" if job.uses:
            gap = restarts.job_set_gap(spec.value, training, size)
        case "PyTorchJob":
            gap = restarts.pytorch_job_gap(spec.value)
        case "RayJob":
            gap = restarts.ray_job_gap(spec.value)
        # Pods that have no host names cannot meet, so each works by itself.
        case "Job" if dig(spec.value, "template", "spec", "subdomain"):
            gap = restarts.job_gap(spec.value, size)
    return (spec, gap) if gap else None
