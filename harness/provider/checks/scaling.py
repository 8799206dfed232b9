"""The workers of a resource that scales to zero."""

import time
from collections import deque

from harness.core.errors import Failure
from harness.core.timeline import assumed, not_checked, note
from harness.core.waiting import poll
from harness.provider.checks.billing import BillingMeter
from harness.provider.interface.contract import ScalesToZero, Workers
from harness.provider.jobs import GpuJob, Jobs

_READINGS_THAT_COUNT = 3
# RunPod's overview says so. Its API reference calls such a worker "ready and polling for jobs".
_IDLE_IS_FREE = "a worker that is listed as idle has been scaled down, and is not billed"
_DISKS_SHARE = 0.25  # of the GPU's rate: a meter may go on counting the disk


class WorkerPool:
    def __init__(self, jobs: Jobs, owner: GpuJob) -> None:
        assert isinstance(jobs.provider, ScalesToZero)
        self._provider, self._jobs, self._handle = jobs.provider, jobs, owner.handle

    def workers(self) -> Workers:
        return self._provider.workers(self._handle)

    def wait_running(self) -> None:
        deadline = self._jobs.deadline("settle")
        poll("a worker to show as running", self.workers, lambda workers: workers.running, deadline)
        note("a worker runs", "workers", "begin")

    def wait_empty(self) -> Workers:
        recent: deque[int] = deque(maxlen=_READINGS_THAT_COUNT)

        def holds(workers: Workers) -> bool:
            recent.append(workers.running + workers.starting)
            return recent.count(0) == _READINGS_THAT_COUNT

        left = poll("the last worker to stop", self.workers, holds, self._jobs.deadline("idle"))
        note("no worker", "workers", "end")
        return left

    def meter(self, check: str) -> BillingMeter | None:
        if (meter := BillingMeter.of(self._jobs)) is None:
            not_checked(check, f"It is assumed that {_IDLE_IS_FREE}. The provider's meter_url would show it.")
        return meter

    def expect_unbilled(self, meter: BillingMeter) -> None:
        name, silence = self._handle.resource_name, self._jobs.deadline("silence")
        meter.check_knows(name)
        before, began = meter.usd(name), time.monotonic()
        most = _DISKS_SHARE * self._jobs.rate.usd_per_hour * silence.seconds / 3600
        added = poll(
            "the meter to stand still",
            lambda: meter.usd(name) - before,
            lambda added: added > most or time.monotonic() - began >= silence.seconds,
            self._jobs.deadline("job"),
        )
        with assumed(_IDLE_IS_FREE):
            if added > most:
                raise Failure(
                    f"The meter added ${added:.5f} in {time.monotonic() - began:.0f} s with no job."
                )

    def enqueue(self, label: str) -> GpuJob:
        job = self._jobs.prepare(label)
        job.adopt(self._provider.enqueue(self._handle, job.spec))
        return job
