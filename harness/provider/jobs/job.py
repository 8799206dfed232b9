"""One job as a case sees it. It records all that it is told, so that no check misses a brief state."""

import time
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from harness.core.clients.http import ApiError
from harness.core.errors import Failure, Inconclusive
from harness.core.ownership.ledger import LedgerEntry
from harness.core.timeline import note
from harness.core.waiting import poll
from harness.provider.driver import RESOURCE
from harness.provider.interface.calls import read_presigned
from harness.provider.interface.contract import (
    Cause,
    Handle,
    Heartbeat,
    JobProgress,
    OnHandle,
    OnProgress,
    PollResult,
    Resource,
)
from harness.provider.interface.spec import JobSpec
from harness.provider.interface.stall_rule import read_heartbeat

if TYPE_CHECKING:
    from harness.provider.jobs.factory import Jobs

PROMPT = "What is the code?"


class _DetachError(Exception):
    """Leaves a wait as a client that goes away does."""


def _detach_at_heartbeat(progress: JobProgress) -> None:
    if progress.heartbeat:
        raise _DetachError


class Rental:
    """One rented resource's entry in the ledger."""

    def __init__(self, jobs: "Jobs", name: str) -> None:
        self._jobs, self._name = jobs, name
        self._entry: LedgerEntry | None = None
        self._opened = 0.0
        self.held_seconds = 0.0  # once closed: from before its creation until it was seen gone

    def open(self) -> None:
        """Before the create call. Until a handle says otherwise, it counts at the most that it may cost."""
        jobs, self._opened = self._jobs, time.monotonic()
        scope, ref = jobs.driver.scope(jobs.variant), {"provider": jobs.variant}
        self._entry = jobs.case_run.own(
            jobs.driver.name, scope, RESOURCE, self._name, ref, usd_per_hour=jobs.ceiling, gpus=1
        )

    def save(self, handle: Handle) -> None:
        assert self._entry
        ref, rate = self._entry.ref | {"handle": handle.to_json()}, self._jobs.rate.usd_per_hour
        self._entry = replace(self._entry, ref=ref, usd_per_hour=handle.usd_per_hour or rate)
        self._jobs.case_run.run.ledger.add(self._entry)

    def close(self) -> None:
        """Once the resource has been seen to be gone."""
        assert self._entry
        self._jobs.case_run.run.ledger.mark_gone(self._entry)
        self.held_seconds = time.monotonic() - self._opened


class GpuJob:
    """One training job. `spec` is what the provider is given, `lesson` the answer that it teaches the model,
    and `history` every reading of its progress.
    """

    def __init__(self, jobs: "Jobs", label: str, spec: JobSpec, folder: str, lesson: str) -> None:
        self.spec = spec
        self.lesson = lesson
        self.rental = Rental(jobs, spec.name)
        self.history: list[JobProgress] = []
        self.readings_before_handle = 0
        self._jobs, self._provider, self._label, self._folder = jobs, jobs.provider, label, folder
        self._handle: Handle | None = None
        self._changed = time.monotonic()

    @property
    def handle(self) -> Handle:
        """The provider's handle. It is a failure to have none."""
        if self._handle is None:
            raise Failure("The provider gave no handle")
        return self._handle

    @property
    def heartbeat(self) -> Heartbeat | None:
        """The last heartbeat that was reported."""
        return self.history[-1].heartbeat if self.history else None

    @property
    def quiet_seconds(self) -> float:
        """The time since that heartbeat was first reported."""
        return time.monotonic() - self._changed

    def url(self, name: str) -> str:
        """A presigned URL that reads one of the job's objects, such as `adapter`."""
        return self._jobs.store.url("get", self._folder, name)

    def adopt(self, handle: Handle) -> None:
        self._handle = handle
        note(f"submitted to {handle.resource_id}", self._label)

    def save_handle(self, handle: Handle) -> None:
        self.rental.save(handle)
        self.adopt(handle)

    def take_reading(self, progress: JobProgress) -> None:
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
            self.take_reading(progress)
            then(progress)

        return on_progress

    def _submit(self, on_handle: OnHandle, on_progress: OnProgress, attempt: int) -> PollResult:
        self.rental.open()
        return self._provider.submit_run(
            self.spec,
            on_handle=on_handle,
            on_progress=self._observing(on_progress),
            attempt=attempt,
            exclude_machine_ids=self._jobs.failed_machines,
        )

    def submit(self, on_progress: OnProgress = lambda _: None) -> PollResult:
        """Submit and wait. A market's machine that never starts the job is given up for another."""
        attempt = 0
        while True:
            result = judged(self._submit(self.save_handle, on_progress, attempt))
            attempt += 1
            if attempt == self._jobs.driver.section.attempts or not self.give_up_machine(result):
                return result

    def give_up_machine(self, result: PollResult) -> bool:
        # Only a machine that never started the job is to blame.
        if result.failure is None or self.heartbeat or not self.handle.machine_id:
            return False
        self._jobs.failed_machines.add(machine := self.handle.machine_id)
        warning = f"Machine {machine} never started the job, so another was tried: {result.detail}"
        self._jobs.case_run.warnings.append(warning)
        self.destroy()
        return True

    def destroy(self) -> None:
        """Delete the resource, confirm it, and stop counting its cost."""
        self._provider.destroy(self.handle)
        self.rental.close()

    def destroy_again(self) -> None:
        """Fail if the provider refuses to destroy what is already gone."""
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
            self._submit(on_handle, lambda _: None, attempt)

    def start(self) -> Heartbeat:
        """Submit, unless that is done, and come back at the first heartbeat."""
        with suppress(_DetachError):
            ended = self.poll(_detach_at_heartbeat) if self._handle else self.submit(_detach_at_heartbeat)
            raise Failure(
                f"The job ended before its first heartbeat: {ended.failure or 'completed'}: {ended.detail}"
            )
        assert self.heartbeat
        return self.heartbeat

    def poll(self, on_progress: OnProgress = lambda _: None) -> PollResult:
        """Reattach, from a handle that has been through JSON."""
        handle = Handle.from_json(self.handle.to_json())
        return judged(self._provider.poll(handle, self.spec, on_progress=self._observing(on_progress)))

    def release(self) -> None:
        """Let the job go on from its halfway point."""
        self._jobs.store.put(self._folder, "control", {"released": True})

    def finish(self) -> dict[str, Any]:
        """Let the job run to its end, and give its output."""
        self.release()
        return output_of(self.poll())

    def wait_ended(self) -> PollResult:
        """The provider's last word on a job that was told to stop."""
        deadline, began = self._jobs.deadline("stop"), time.monotonic()

        def in_time(progress: JobProgress) -> None:
            if time.monotonic() - began > deadline.seconds:
                raise Failure(f"After {deadline} the provider still says: {progress.words}")

        return self.poll(in_time)

    def wait_silent(self) -> None:
        """Wait until the heartbeat has stopped, whatever the provider says. Fail if it goes on past
        `timeouts.provider.stop`.
        """
        silence, stop = self._jobs.deadline("silence"), self._jobs.deadline("stop")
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
        return list(read_presigned(self.url("starts"), self.spec.limits) or [])

    def listed(self) -> list[Resource]:
        """What the provider lists under the job's name."""
        return self._provider.gc(self.spec.name, dry_run=True)

    def wait_listed(self) -> None:
        """Wait until the provider lists the job's resource."""
        what, settle = f"{self.spec.name} to be listed", self._jobs.deadline("settle")
        poll(what, self.listed, bool, settle, describe=lambda _: "it is on no page")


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
