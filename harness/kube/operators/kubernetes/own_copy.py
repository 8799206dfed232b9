"""A copy of the user's Job."""

from harness.core.support.nested import dig
from harness.kube.inventory.restarts import Gap, job_gap
from harness.kube.inventory.schema import COUNT
from harness.kube.labels import OWNER_LABEL
from harness.kube.objects import Object
from harness.kube.operators.kubernetes.operator import JOB
from harness.kube.own.copy import TEMPLATE, OwnCopy, PodGroup
from harness.kube.training.kind import JobRequest

JOB_SPEC = {"parallelism": COUNT, "podFailurePolicy": {"rules": [{}]}, "template!": TEMPLATE}


class JobCopy(OwnCopy):
    kind, schema = JOB, JOB_SPEC

    def groups(self) -> list[PodGroup]:
        spec, counts = self.spec, [(self.spec, "parallelism"), (self.spec, "completions")]
        return [PodGroup("job", spec["template"], dig(spec, "parallelism", default=1), counted_in=counts)]

    def host_names(self) -> str:
        return r"-\d+(?=\.)"

    def restart_gap(self) -> Gap | None:
        return job_gap(self.spec, self.size)

    def manifests(self, request: JobRequest) -> list[Object]:
        # Its retries would replace a pod that ran out of time.
        self.spec["activeDeadlineSeconds"] = max(1, int(request.cluster.lifetime))
        if not self.spec["template"]["spec"].get("subdomain"):
            return super().manifests(request)
        service = request.cluster.render(
            "headless-service", request.name, selector={OWNER_LABEL: request.name}
        )
        return [service, *super().manifests(request)]
