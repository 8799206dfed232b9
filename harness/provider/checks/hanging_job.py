"""Follows a job that beats slowly and then hangs, and holds the provider's verdicts against the clock."""

import time

from harness.core.errors import Failure, Inconclusive
from harness.provider.interface.contract import JobProgress, PollResult
from harness.provider.jobs import GpuJob, Jobs


class HangingJob:
    def __init__(self, jobs: Jobs) -> None:
        self._job: GpuJob = jobs.prepare(hanging=True)
        self._grace = jobs.deadline("stop")
        self.limit = self._job.spec.limits.stall
        self._hung: float | None = None

    def _in_time(self, progress: JobProgress) -> None:
        if self._hung is None and progress.heartbeat and progress.heartbeat.phase == "last":
            self._hung = time.monotonic()
        if self._hung and time.monotonic() - self._hung > self.limit.seconds + self._grace.seconds:
            beating = self._job.quiet_seconds < self.limit.seconds
            why = (
                "something keeps writing its heartbeat" if beating else f"the provider says {progress.words}"
            )
            message = (
                f"The job hung, and {self._grace} past the stall limit it is still not judged stalled: {why}"
            )
            raise Failure(message, expected="stalled", observed=progress.heartbeat)

    def submit(self) -> tuple[PollResult, float]:
        """The verdict, and the seconds of quiet that came before it."""
        verdict = self._job.submit(self._in_time)
        if self._job.heartbeat is None:
            raise Failure(f"The job never beat: {verdict.failure}: {verdict.detail}")
        if not self.reached_last_beat and self._job.quiet_seconds >= self.limit.seconds:
            message = f"The job fell silent for {self.limit} before it was meant to. Raise that limit."
            raise Inconclusive(message, code="premise")
        return verdict, self._job.quiet_seconds

    @property
    def reached_last_beat(self) -> bool:
        return self._hung is not None

    def reattach(self) -> tuple[PollResult, float]:
        self._hung = began = time.monotonic()
        return self._job.poll(self._in_time), time.monotonic() - began
