"""One rented resource's entry in the ledger."""

import time
from dataclasses import replace

from harness.core.ownership.ledger import LedgerEntry
from harness.core.run import CaseRun
from harness.provider.driver import RESOURCE, ProviderDriver
from harness.provider.interface.contract import Handle


class Rental:
    def __init__(self, case_run: CaseRun, scope: str, name: str, rate: float, ceiling: float) -> None:
        self._case_run, self._scope, self._name = case_run, scope, name
        self._rate, self._ceiling = rate, ceiling
        self._entry: LedgerEntry | None = None
        self._opened = 0.0
        self.held_seconds = 0.0  # once closed: from before its creation until it was seen gone

    def open(self) -> None:
        """Before the create call. Until a handle says otherwise, it counts at the most that it may cost."""
        self._opened = time.monotonic()
        ref = {"provider": self._case_run.variant}
        self._entry = self._case_run.own(
            ProviderDriver.name, self._scope, RESOURCE, self._name, ref, usd_per_hour=self._ceiling, gpus=1
        )

    def save(self, handle: Handle) -> None:
        assert self._entry
        ref = {**self._entry.ref, "handle": handle.to_json()}
        self._entry = replace(self._entry, ref=ref, usd_per_hour=handle.usd_per_hour or self._rate)
        self._case_run.run.ledger.add(self._entry)

    def close(self) -> None:
        """Once the resource has been seen to be gone."""
        assert self._entry
        self._case_run.run.ledger.mark_gone(self._entry)
        self.held_seconds = time.monotonic() - self._opened
