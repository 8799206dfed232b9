"""A job's clients, each in a process of its own, which a case can really kill."""

import os
import pickle
import queue
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

from harness.core.errors import Inconclusive
from harness.core.timeline import note
from harness.core.waiting import waiting_for
from harness.provider.interface.contract import Handle, Heartbeat, JobProgress, PollResult
from harness.provider.jobs import Jobs
from harness.provider.jobs.job import GpuJob, judged, output_of


class ClientProcess:
    """Submits the job and saves its handle in a file; if that file holds a handle, reattaches instead."""

    def __init__(self, jobs: Jobs, job: GpuJob, handle_file: Path, attempt: int = 0) -> None:
        self._timeline, self._job = jobs.case_run.timeline, job
        self._events: queue.Queue[object] = queue.Queue()
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 - closed on exit
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "harness.provider.reattach.client_main"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            start_new_session=True,
        )
        self.pid = self._process.pid
        self.result: PollResult | None = None
        self.heartbeat: Heartbeat | None = None
        assert self._process.stdin
        orders = (jobs.case_run.target, jobs.variant, job.spec, handle_file, jobs.failed_machines, attempt)
        self._process.stdin.write(pickle.dumps(orders))
        self._process.stdin.flush()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()
        note(f"process {self.pid}", "client", "begin")

    def _read(self) -> None:
        assert self._process.stdout
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                self._events.put(pickle.load(self._process.stdout))
        self._events.put(None)

    def wait(self, what: str, until: Callable[[], object]) -> None:
        """The client's own limits bound this wait."""
        with waiting_for(what):
            while not (until() or self.result):
                self._timeline.guard()
                with suppress(queue.Empty):
                    self._take(self._events.get(timeout=0.25))

    def _take(self, event: object) -> None:
        if isinstance(event, Handle):
            self._job.save_handle(event)
        elif isinstance(event, JobProgress):
            self._job.take_reading(event)
            self.heartbeat = event.heartbeat
        elif isinstance(event, PollResult):
            self.result = judged(event)
        elif isinstance(event, list):
            self._timeline.transcript += [f"(process {self.pid}) {entry}" for entry in event]
        elif isinstance(event, tuple):
            kind, message = event
            raise kind(message)
        else:
            self._errors.seek(0)
            words = self._errors.read().decode(errors="replace")[-2000:]
            raise Inconclusive(f"The client process ended with status {self._process.wait()}: {words}")

    def wait_heartbeat(self) -> Heartbeat:
        self.wait("the client to see a heartbeat", lambda: self.heartbeat)
        if self.result:
            output_of(self.result)
        if self.heartbeat is None:
            raise Inconclusive("The client reported no heartbeat before the job ended.")
        return self.heartbeat

    def wait_output(self) -> dict[str, Any]:
        self.wait("the client to return the result", lambda: False)
        assert self.result
        return output_of(self.result)

    def kill(self) -> int:
        """SIGKILL. Gives the exit status."""
        self._process.kill()
        return self._process.wait()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # Before teardown, which a client that is still creating would outrun.
        note(f"exit status {self.kill()}", "client", "end")
        self._reader.join()
        for stream in (self._process.stdin, self._process.stdout, self._errors):
            if stream:
                stream.close()


class JobClients:
    """The clients of one job, which share nothing but a file with its handle."""

    def __init__(self, jobs: Jobs, job: GpuJob) -> None:
        self._jobs, self._job = jobs, job
        jobs.case_run.attach("handle.json", "")
        self._handle_file = jobs.case_run.run.out / jobs.case_run.evidence[-1]

    @contextmanager
    def submitting(self) -> Iterator[ClientProcess]:
        for attempt in range(attempts := self._jobs.driver.section.attempts):
            self._handle_file.write_text("")
            self._job.rental.open()
            with ClientProcess(self._jobs, self._job, self._handle_file, attempt) as client:
                client.wait("the job to start", lambda: self._job.heartbeat)
                is_last = attempt + 1 == attempts
                if is_last or not (client.result and self._job.give_up_machine(client.result)):
                    yield client
                    return

    def reattaching(self) -> ClientProcess:
        assert self._handle_file.read_text(), "The first client saved no handle"
        return ClientProcess(self._jobs, self._job, self._handle_file)
