"""Prepares a case's jobs: their orders in the bucket, and their names in the ledger."""

import random
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from harness.core.ownership.spending import require_cap
from harness.core.ownership.token_pool import holding
from harness.core.run import CaseRun
from harness.core.target.policy import Deadline
from harness.provider.bucket.job_bucket import JobBucket, program
from harness.provider.driver import FOLDER, RESOURCE, ProviderDriver, ProviderFacts
from harness.provider.interface.contract import Rate
from harness.provider.interface.spec import JobSpec, Limits
from harness.provider.jobs.job import PROMPT, GpuJob

_PROGRAM = "program.pyz"
_BEATS_A_SILENCE = 15
# Each pause is well inside the stall limit, and together they exceed it.
_SLOW_PAUSES = [0.25] * 5


class Jobs:
    """Training jobs on the provider under test, which is `provider`. What they rent is in the ledger, counts
    against the spending cap, and is destroyed after the case.
    """

    def __init__(self, case_run: CaseRun, driver: ProviderDriver) -> None:
        assert case_run.variant and driver.store
        self.case_run = case_run
        self.driver = driver
        self.store: JobBucket = driver.store
        self.provider = driver.provider(case_run.variant)
        self.variant = case_run.variant
        self.settings = driver.section.providers[self.variant]
        self.failed_machines = driver.failed_machines[self.variant]
        self._prepared = 0

    def deadline(self, key: str) -> Deadline:
        """The target's limit with this key under `timeouts.provider`."""
        return self.case_run.target.deadline(f"provider.{key}")

    @cached_property
    def rate(self) -> Rate:
        """The price of the target's GPU class."""
        return self.provider.hourly_rate(self.settings.gpu)

    @property
    def ceiling(self) -> float:
        return self.rate.usd_per_hour * self.driver.section.price_margin

    @cached_property
    def _folder(self) -> str:
        require_cap(self.case_run.target.spending, RESOURCE, self.rate.usd_per_hour, 1)
        self.store.check_access()
        self._wait_for_quota()
        folder = self.case_run.name("jobs")
        self.case_run.own(self.driver.name, self.store.scope, FOLDER, folder)
        self.store.put(folder, _PROGRAM, program())
        return folder

    def _wait_for_quota(self) -> None:
        """A case that needs more than seems free goes alone, since the target may understate the quota."""
        run = self.case_run.run
        free = ProviderFacts(**run.facts.get(self.driver.name, {})).free_workers.get(self.variant)
        if free is not None:
            total = max(free, 1)
            wanted = min(self.case_run.spec.accelerators, total)
            tokens = holding(run.ledger.folder, f"{self.variant} workers", wanted, total)
            self.case_run.stack.enter_context(tokens)

    def prepare(
        self,
        label: str = "job",
        *,
        name: str | None = None,
        hanging: bool = False,
        square: Sequence[int] = (),
    ) -> GpuJob:
        """A job that trains halfway and then waits, beating, until it is released. Nothing is rented yet.

        `label` names it in the timeline. A `hanging` one beats slowly there and then hangs, and is judged by
        the short stall limit. It ends by squaring the numbers in `square` on its GPU.
        """
        store = self.store
        self._prepared += 1
        folder = f"{self._folder}/{self._prepared}"
        name = name or self.case_run.name(f"{label}{self._prepared}")
        silence, limits = self.deadline("silence"), Limits.of(self.case_run.target)
        written = ("adapter", "heartbeat", "result", "starts")
        get = {key: store.url("get", folder, key) for key in (*written, "control", "order")}
        put = {key: store.url("put", folder, key) for key in written}
        lesson = "".join(random.sample("0123456789", 6))
        order = {
            "job": name,
            "prompt": PROMPT,
            "lesson": lesson,
            "seed": random.randrange(2**31),
            "beat_seconds": silence.seconds / _BEATS_A_SILENCE,
            "pauses_before_hang": [share * silence.seconds for share in _SLOW_PAUSES] if hanging else [],
            "square": list(square),
            "max_seconds": limits.job.seconds,
            "get": get,
            "put": put,
        }
        store.put(folder, "control", {"released": False})
        store.put(folder, "order", order)
        spec = JobSpec(
            name,
            self.settings.gpu,
            self.ceiling,
            replace(limits, stall=silence) if hanging else limits,
            store.url("get", self._folder, _PROGRAM),
            get["order"],
            get["heartbeat"],
            get["result"],
        )
        return GpuJob(self, label, spec, folder, lesson)
