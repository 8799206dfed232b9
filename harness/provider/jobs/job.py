"""One job as a case sees it. It records all that it is told, so that no check misses a brief state."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from harness.core.clients.http import ApiError
from harness.core.errors import Failure, Inconclusive
from harness.core.run import CaseRun
from harness.core.timeline import note
from harness.core.waiting import poll
from harness.provider.bucket.job_bucket import JobBucket
from harness.provider.interface import presigned
from harness.provider.interface.contract import (
    Cause,
    GpuResource,
    Handle,
    Heartbeat,
    JobProgress,
    OnProgress,
    PollResult,
    Provider,
)
from harness.provider.interface.spec import JobSpec
from harness.provider.interface.stall_rule import read_heartbeat
from harness.provider.jobs.rental import Rental

PROMPT = "What is the code?"


class _DetachError(Exception):
    """Leaves a wait as a client that goes away does."""


def _detach_at_heartbeat(progress: JobProgress) -> None:
    if progress.heartbeat:
        raise _DetachError


def _ignore(progress: JobProgress) -> None:
    pass


@dataclass(frozen=True)
class JobSurroundings:
    """What all the jobs of a case share."""

    case_run: CaseRun
    provider: Provider
    store: JobBucket
    attempts: int
    failed_machines: set[str]


class GpuJob:
    def __init__(
        self, around: JobSurroundings, label: str, spec: JobSpec, entry: Rental, folder: str, lesson: str
    ) -> None:
        self.spec = spec
        self.lesson = lesson  # what it teaches the model to answer
        self.ledger_entry = self.tenancy = entry  # the second is its released name
        self.history: list[JobProgress] = []
        self.readings_before_handle = 0
        self._around, self._provider, self._label, self._folder = around, around.provider, label, folder
        self._handle: Handle | None = None
        self._changed = time.monotonic()

    @property
    def handle(self) -> Handle:
        if self._handle is None:
            raise Failure("The provider gave no handle")
        return self._handle

    @property
    def heartbeat(self) -> Heartbeat | None:
        """The last one reported."""
        return self.history[-1].heartbeat if self.history else None

    @property
    def quiet_seconds(self) -> float:
        """Since the last heartbeat was first reported."""
        return time.monotonic() - self._changed

    def url(self, name: str) -> str:
        return self._around.store.url("get", self._folder, name)

    def adopt(self, handle: Handle) -> None:
        """Follow a job whose resource another job owns."""
        self._handle = handle
        note(f"submitted to {handle.resource_id}", self._label)

    def save_handle(self, handle: Handle) -> None:
        self.ledger_entry.save(handle)
        self.adopt(handle)

    def observe(self, progress: JobProgress) -> None:
        self.readings_before_handle += self._handle is None
        before = self.history[-1] if self.history else None
        if before is None or before.words != progress.words:
            note(progress.words, self._label)
        if progress.heartbeat and progress.heartbeat != self.heartbeat:
            self._changed = time.monotonic()
            if self.heartbeat is None or self.heartbeat.phase != progress.heartbeat.phase:
                note(f"heartbeat: {progress.heartbeat.phase} at step {progress.heartbeat.step}", self._label)
        self.history.append(progress)

    def _observing(self, then: OnProgress) -> OnProgress:
        def on_progress(progress: JobProgress) -> None:
            self.observe(progress)
            then(progress)

        return on_progress

    def _submit(
        self, on_handle: Callable[[Handle], None], on_progress: OnProgress, attempt: int
    ) -> PollResult:
        self.ledger_entry.open()
        return self._provider.submit_run(
            self.spec,
            on_handle=on_handle,
            on_progress=self._observing(on_progress),
            attempt=attempt,
            exclude_machine_ids=self._around.failed_machines,
        )

    def submit(self, on_progress: OnProgress = _ignore) -> PollResult:
        """Submit and wait. A market's machine that never starts the job is given up for another."""
        attempt = 0
        while True:
            result = judged(self._submit(self.save_handle, on_progress, attempt))
            attempt += 1
            if attempt == self._around.attempts or not self.give_up_machine(result):
                return result

    def give_up_machine(self, result: PollResult) -> bool:
        """If the machine is to blame, leave it out from now on and destroy what was rented on it."""
        if result.failure is None or self.heartbeat or not self.handle.machine_id:
            return False
        self._around.failed_machines.add(self.handle.machine_id)
        warning = (
            f"Machine {self.handle.machine_id} never started the job, so another was tried: {result.detail}"
        )
        self._around.case_run.warnings.append(warning)
        self.destroy()
        return True

    def destroy(self) -> None:
        self._provider.destroy(self.handle)
        self.ledger_entry.close()

    def destroy_again(self) -> None:
        try:
            self._provider.destroy(self.handle)
        except ApiError as error:
            if error.transient or error.code == "credentials":
                raise
            raise Failure(f"The second destroy was refused: {error}") from None

    def queue(self, attempt: int = 0) -> None:
        """Submit, and come back as soon as there is a handle."""

        def on_handle(handle: Handle) -> None:
            self.save_handle(handle)
            raise _DetachError

        with suppress(_DetachError):
            self._submit(on_handle, _ignore, attempt)

    def start(self) -> Heartbeat:
        """Submit, unless that is done, and come back at the first heartbeat."""
        with suppress(_DetachError):
            ended = self.poll(_detach_at_heartbeat) if self._handle else self.submit(_detach_at_heartbeat)
            raise Failure(
                f"The job ended before its first heartbeat: {ended.failure or 'completed'}: {ended.detail}"
            )
        assert self.heartbeat
        return self.heartbeat

    def poll(self, on_progress: OnProgress = _ignore) -> PollResult:
        """Reattach, from a handle that has been through JSON."""
        handle = Handle.from_json(self.handle.to_json())
        return judged(self._provider.poll(handle, self.spec, on_progress=self._observing(on_progress)))

    def release(self) -> None:
        self._around.store.put(self._folder, "control", {"released": True})

    def finish(self) -> dict[str, Any]:
        """Let the job run to its end, and give its output."""
        self.release()
        return output_of(self.poll())

    def wait_ended(self) -> PollResult:
        """The provider's last word on a job that was told to stop."""
        deadline, began = self._around.case_run.target.deadline("provider.stop"), time.monotonic()

        def in_time(progress: JobProgress) -> None:
            if time.monotonic() - began > deadline.seconds:
                raise Failure(f"After {deadline} the provider still says: {progress.words}")

        return self.poll(in_time)

    def wait_silent(self) -> None:
        """The work itself has stopped, whatever the provider says."""
        target = self._around.case_run.target
        silence, stop = target.deadline("provider.silence"), target.deadline("provider.stop")
        last = read_heartbeat(self.spec)
        began = changed = time.monotonic()

        def quiet_for() -> float:
            nonlocal last, changed
            asked = time.monotonic()
            if (heartbeat := read_heartbeat(self.spec)) != last:
                last, changed = heartbeat, time.monotonic()
                if asked - began > stop.seconds:
                    raise Failure(f"The job still beats after {stop}", expected="no heartbeat", observed=last)
            return asked - changed

        poll("the heartbeat to stop", quiet_for, lambda quiet: quiet >= silence.seconds, self.spec.limits.job)

    def executions(self) -> list[str]:
        """One entry for each time that a worker began this job."""
        return list(presigned.read(self.url("starts"), self.spec.limits) or [])

    def listed(self) -> list[GpuResource]:
        return self._provider.gc(self.spec.name, dry_run=True)

    def wait_listed(self) -> None:
        settle = self._around.case_run.target.deadline("provider.settle")
        poll(
            f"{self.spec.name} to be listed", self.listed, bool, settle, describe=lambda _: "it is on no page"
        )


def judged(result: PollResult) -> PollResult:
    if result.failure is Cause.POLL_ERROR:
        raise Inconclusive(f"The job could not be followed: {result.detail}", code="api")
    if result.limit == "provider.throttled":
        raise no_gpu_free(result.detail)
    return result


def no_gpu_free(detail: str) -> Inconclusive:
    message = f"The provider has no GPU of this class free. Try later, or choose another class. {detail}"
    return Inconclusive(message, code="no_capacity")


def output_of(result: PollResult) -> dict[str, Any]:
    if judged(result).failure:
        message = f"The job did not complete: {result.failure}: {result.detail}"
        raise Failure(message, expected="completed", observed=str(result.failure))
    return result.output
