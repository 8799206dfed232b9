"""A provider's client in a process of its own, which a case can really kill."""

import os
import pickle
import queue
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import TracebackType
from typing import Self

from harness.core.errors import Inconclusive
from harness.core.run import CaseRun
from harness.core.timeline import note
from harness.core.waiting import waiting_for
from harness.provider.interface.contract import Handle, Heartbeat, JobProgress, PollResult
from harness.provider.jobs.job import GpuJob, judged, output_of


class ClientProcess:
    """Submits the job and saves its handle in a file; if that file holds a handle, reattaches instead."""

    def __init__(
        self, case_run: CaseRun, job: GpuJob, handle_file: Path, excluded: set[str], attempt: int = 0
    ) -> None:
        self._case_run, self._job = case_run, job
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
        orders = (case_run.target, case_run.variant, job.spec, handle_file, excluded, attempt)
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
                self._case_run.timeline.guard()
                with suppress(queue.Empty):
                    self._take(self._events.get(timeout=0.25))

    def _take(self, event: object) -> None:
        if isinstance(event, Handle):
            self._job.save_handle(event)
        elif isinstance(event, JobProgress):
            self._job.observe(event)
            self.heartbeat = event.heartbeat
        elif isinstance(event, PollResult):
            self.result = judged(event)
        elif isinstance(event, list):
            self._case_run.timeline.transcript += [f"(process {self.pid}) {entry}" for entry in event]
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

    def wait_result(self) -> PollResult:
        self.wait("the client to return the result", lambda: False)
        assert self.result
        return self.result

    def kill(self) -> int:
        """SIGKILL. Gives the exit status."""
        self._process.kill()
        return self._process.wait()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        # Before teardown, which a client that is still creating would outrun.
        note(f"exit status {self.kill()}", "client", "end")
        self._reader.join()
        for stream in (self._process.stdin, self._process.stdout, self._errors):
            if stream:
                stream.close()
