"""A corner of the account in which an orphan sweep can reach only what the case itself made.

Every name there starts with one of this run's own, so to the rest of the world all of it is this run's.
What follows that prefix plays the part of a dead run's name, a live run's, or a stranger's.
"""

from harness.core.errors import Failure
from harness.core.ownership.names import Owner, new_run_id, owned_name
from harness.provider.jobs import GpuJob, Jobs


class OrphanTrial:
    def __init__(self, jobs: Jobs) -> None:
        self._jobs = jobs
        self._prefix = jobs.case_run.name("box") + "-"
        self._expires = jobs.case_run.run.owner().expires
        self._live_run = new_run_id()

    def _rent(self, label: str, run_id: str, attempt: int = 0) -> GpuJob:
        job = self._jobs.prepare(label, name=self._prefix + owned_name(Owner(run_id, self._expires), label))
        job.queue(attempt)
        return job

    def rent_for_live_run(self, label: str = "live", attempt: int = 0) -> GpuJob:
        return self._rent(label, self._live_run, attempt)

    def rent_for_dead_run(self) -> GpuJob:
        return self._rent("dead", new_run_id())

    def rent_for_stranger(self) -> GpuJob:
        """Its name looks like one of the harness's, but for the run id's check characters."""
        run_id = new_run_id()
        return self._rent("foreign", run_id[:-1] + ("a" if run_id[-1] != "a" else "b"))

    def sweep(self) -> list[str]:
        """The names of what the sweep removed. It is tried dry first, in case it would reach further."""
        provider, live = self._jobs.provider, {self._live_run}
        for resource in provider.sweep_orphans(live, within=self._prefix, dry_run=True):
            if not resource.name.startswith(self._prefix):
                raise Failure(
                    f"The sweep would remove {resource.name}, outside {self._prefix}*, so it was not run"
                )
        return [resource.name for resource in provider.sweep_orphans(live, within=self._prefix)]
