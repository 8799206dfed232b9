"""The workers of a resource that scales to zero."""

from collections import deque

from harness.core.timeline import note
from harness.core.waiting import poll
from harness.provider.interface.contract import ScalesToZero, Workers
from harness.provider.jobs import Jobs
from harness.provider.jobs.job import GpuJob

_READINGS_THAT_COUNT = 3


class WorkerPool:
    def __init__(self, jobs: Jobs, owner: GpuJob) -> None:
        assert isinstance(jobs.provider, ScalesToZero)
        self._provider, self._jobs, self._handle = jobs.provider, jobs, owner.handle

    def workers(self) -> Workers:
        return self._provider.workers(self._handle)

    def wait_running(self) -> None:
        deadline = self._jobs.case_run.target.deadline("provider.settle")
        poll("a worker to show as running", self.workers, lambda workers: workers.running, deadline)
        note("a worker runs", "workers", "begin")

    def wait_empty(self) -> None:
        recent: deque[int] = deque(maxlen=_READINGS_THAT_COUNT)

        def holds(workers: Workers) -> bool:
            recent.append(workers.running + workers.starting)
            return recent.count(0) == _READINGS_THAT_COUNT

        poll(
            "the last worker to stop",
            self.workers,
            holds,
            self._jobs.case_run.target.deadline("provider.idle"),
        )
        note("no worker", "workers", "end")

    def enqueue(self, label: str) -> GpuJob:
        job = self._jobs.prepare(label)
        job.adopt(self._provider.enqueue(self._handle, job.spec))
        return job
