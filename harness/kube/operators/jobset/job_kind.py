"""The job kind `jobset`: one Indexed Job, whose ranks meet through the Service that JobSet makes."""

from typing import TYPE_CHECKING

from harness.core.capabilities import Need
from harness.core.cases.footprint import declares
from harness.core.support.nested import merged
from harness.kube.inventory.restarts import JOB_SETTINGS, failure_policy
from harness.kube.labels import OWNER_LABEL
from harness.kube.objects import Object
from harness.kube.operators.jobset.expiry import end_at_expiry
from harness.kube.operators.jobset.operator import JOBSET
from harness.kube.operators.kubernetes.job_kind import indexed_job
from harness.kube.training.kind import JobKind, JobRequest

if TYPE_CHECKING:
    from harness.kube.own.copy import Original, OwnCopy


@declares(needs=[Need.JOBSET], creates=["JobSet"])
@declares(when=["set_suspended"], changes=["JobSet"])
class JobSetKind(JobKind):
    kind, makes = JOBSET, ("Job",)
    restarts, spares_evictions = "gang", True

    def render(self, request: JobRequest) -> Object:
        name = request.name
        job = indexed_job(request, f"{name}-node-0-0.{name}", in_jobset=True)
        values: Object = {"job": job, "job_labels": request.cluster.labels | {OWNER_LABEL: name}}
        if request.retries is not None:
            values |= {"job": job | JOB_SETTINGS, "failure_policy": failure_policy(request.retries)}
        job_set = request.render("job-set", **values)
        if request.retries is not None:
            end_at_expiry(job_set["spec"], request.cluster.lifetime)
        return job_set

    def copy_of(self, original: "Original") -> "OwnCopy":
        from harness.kube.operators.jobset.own_copy import JobSetCopy

        return JobSetCopy(original)

    def malformed(self, request: JobRequest) -> tuple[Object, str]:
        policy = {"operator": "All", "targetReplicatedJobs": ["missing"]}
        return merged(self.render(request), {"spec": {"successPolicy": policy}}), "replicatedJob"
