"""Why Kueue does not let a job start. The messages are those of its releases 0.14 to 0.19."""

from collections.abc import Iterator

from harness.kube.diagnosis.cause import Cause, Causes
from harness.kube.diagnosis.work import Work
from harness.kube.operators.kueue.causes.admission import of_workload
from harness.kube.operators.kueue.causes.unqueued import without_workload
from harness.kube.operators.kueue.causes.workloads import GATES, idle_quota, workloads_of
from harness.kube.state import kinds


def _find(work: Work) -> Iterator[Cause]:
    workloads = workloads_of(work)
    for workload in workloads:
        yield from of_workload(work, workload)
    yield from without_workload(work, workloads)


CAUSES = Causes(_find, gates=GATES, reads=kinds.QUEUES, idle=idle_quota)
