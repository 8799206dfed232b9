"""Starts the clients of one job, which share nothing but a file with its handle."""

from collections.abc import Iterator
from contextlib import contextmanager

from harness.provider.jobs import Jobs
from harness.provider.jobs.job import GpuJob
from harness.provider.reattach.client_process import ClientProcess


class JobClients:
    def __init__(self, jobs: Jobs, job: GpuJob) -> None:
        self._case_run, self._job = jobs.case_run, job
        self._excluded = jobs.driver.failed_machines[jobs.variant]
        self._attempts = jobs.driver.section.attempts
        self._case_run.attach("handle.json", "")
        self._handle_file = self._case_run.run.out / self._case_run.evidence[-1]

    @contextmanager
    def submitting(self) -> Iterator[ClientProcess]:
        for attempt in range(self._attempts):
            self._handle_file.write_text("")
            self._job.ledger_entry.open()
            with ClientProcess(
                self._case_run, self._job, self._handle_file, self._excluded, attempt
            ) as client:
                client.wait("the job to start", lambda: self._job.heartbeat)
                is_last = attempt + 1 == self._attempts
                if is_last or not (client.result and self._job.give_up_machine(client.result)):
                    yield client
                    return

    def reattaching(self) -> ClientProcess:
        assert self._handle_file.read_text(), "The first client saved no handle"
        return ClientProcess(self._case_run, self._job, self._handle_file, self._excluded)
