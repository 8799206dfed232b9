"""One rented resource's entry in the ledger."""

import time
from dataclasses import replace

from harness.core.ownership.ledger import Thing
from harness.core.run import CaseRun
from harness.provider.driver import RESOURCE, ProviderDriver
from harness.provider.interface.contract import Handle


class LedgerEntry:
    def __init__(self, case_run: CaseRun, scope: str, name: str, rate: float, ceiling: float) -> None:
        self._case_run, self._scope, self._name = case_run, scope, name
        self._rate, self._ceiling = rate, ceiling
        self._thing: Thing | None = None
        self._opened = 0.0
        self.held_seconds = 0.0  # once closed: from before its creation until it was seen gone

    def open(self) -> None:
        """Before the create call. Until a handle says otherwise, it counts at the most that it may cost."""
        self._opened = time.monotonic()
        ref = {"provider": self._case_run.variant}
        self._thing = self._case_run.own(
            ProviderDriver.name, self._scope, RESOURCE, self._name, ref, usd_per_hour=self._ceiling, gpus=1
        )

    def save(self, handle: Handle) -> None:
        assert self._thing
        ref = {**self._thing.ref, "handle": handle.to_json()}
        self._thing = replace(self._thing, ref=ref, usd_per_hour=handle.usd_per_hour or self._rate)
        self._case_run.run.ledger.add(self._thing)

    def close(self) -> None:
        """Once the resource has been seen to be gone."""
        assert self._thing
        self._case_run.run.ledger.mark_gone(self._thing)
        self.held_seconds = time.monotonic() - self._opened
