"""A copy of the user's JobSet. A Trainer runtime's template is one too."""

from dataclasses import replace

from harness.core.support.nested import dig, merged
from harness.kube.inventory.restarts import Gap, job_set_gap
from harness.kube.inventory.schema import COUNT, TEXT
from harness.kube.labels import OWNER_LABEL
from harness.kube.objects import Object
from harness.kube.operators.jobset.expiry import end_at_expiry
from harness.kube.operators.jobset.operator import JOBSET
from harness.kube.operators.kubernetes.own_copy import JOB_SPEC
from harness.kube.own.copy import OwnCopy, PodGroup
from harness.kube.training.kind import JobRequest

_JOB = {
    "name!": TEXT,
    "replicas": COUNT,
    "dependsOn": [{"name!": TEXT}],
    "template!": {"metadata": {}, "spec!": JOB_SPEC},
}
JOBSET_SPEC = {
    "replicatedJobs!": [_JOB],
    "failurePolicy": {"rules": [{}]},
    "volumeClaimPolicies": [{"templates": [{}]}],
}


def label_what_it_makes(spec: Object, request: JobRequest) -> Object:
    """So that teardown finds its Jobs and its claims, which go with it. Returns those labels, as metadata."""
    labels = {"metadata": {"labels": request.cluster.labels | {OWNER_LABEL: request.name}}}
    for job in spec["replicatedJobs"]:
        job["template"] = merged(job["template"], labels)
    for policy in spec.get("volumeClaimPolicies") or []:
        policy["templates"] = [merged(template, labels) for template in policy.get("templates") or []]
        policy["retentionPolicy"] = {"whenDeleted": "Delete"}
    return labels


def pods_of(job: Object) -> PodGroup:
    spec, replicas = job["template"]["spec"], dig(job, "replicas", default=1)
    parallelism = dig(spec, "parallelism", default=1)
    by_jobs = replicas > 1 and parallelism == 1
    counted_in = [(job, "replicas")] if by_jobs else [(spec, "parallelism"), (spec, "completions")]
    return PodGroup(
        job["name"], spec["template"], replicas * parallelism, container="node", counted_in=counted_in
    )


class JobSetCopy(OwnCopy):
    kind, schema, in_jobset = JOBSET, JOBSET_SPEC, True

    def groups(self) -> list[PodGroup]:
        """The ranks are the pods with devices, or else all but those that must end before the others start."""
        jobs = self.spec["replicatedJobs"]
        first = {
            one["name"]
            for job in jobs
            for one in job.get("dependsOn") or []
            if one.get("status") == "Complete"
        }
        groups = list(map(pods_of, jobs))
        lasting = [group for group in groups if group.name not in first]
        ranks = [group for group in lasting if group.devices] or lasting
        return [
            replace(one, trains=one in ranks, leads=one in ranks, in_job=one in lasting) for one in groups
        ]

    def resize(self, nodes: int) -> None:
        for job, group in zip(self.spec["replicatedJobs"], self.groups(), strict=True):
            if group.trains and (dig(job, "template", "spec", "parallelism", default=1)) > 1:
                job["replicas"] = 1
        super().resize(nodes)

    def restart_gap(self) -> Gap | None:
        return job_set_gap(self.spec, [group.name for group in self.groups() if group.trains], self.size)

    def manifests(self, request: JobRequest) -> list[Object]:
        label_what_it_makes(self.spec, request)
        end_at_expiry(self.spec, request.cluster.lifetime)
        return super().manifests(request)
