"""What a run has spent, reckoned from its ledger, and the cap on it."""

import time
from dataclasses import dataclass

from harness.core.errors import Inconclusive, Missing, Skip
from harness.core.ownership.ledger import Ledger
from harness.core.target.policy import Spending


@dataclass(frozen=True)
class Cost:
    usd: float = 0
    gpu_hours: float = 0


def spent(ledger: Ledger, holder: str | None = None) -> Cost:
    """An upper bound: an entry counts at its full rate from before its creation until it is seen gone."""
    now, usd, gpu_hours = time.time(), 0.0, 0.0
    for entry, gone in ledger.history():
        if holder in (None, entry.holder):
            hours = ((gone or now) - entry.at) / 3600
            usd += hours * entry.usd_per_hour
            gpu_hours += hours * entry.gpus
    return Cost(usd, gpu_hours)


def require_cap(cap: Spending | None, kind: str, usd_per_hour: float, gpus: float) -> None:
    """Refuse to create what bills unless a cap exists that can measure it."""
    if cap is None:
        remedy = "Set spending.max_usd or spending.max_gpu_hours in the target."
        raise Skip(Missing.NOT_CONFIGURED, f"A {kind} bills, and the target allows no spending", remedy)
    if not ((cap.max_usd is not None and usd_per_hour) or (cap.max_gpu_hours is not None and gpus)):
        remedy = f"Set spending.{'max_gpu_hours' if gpus else 'max_usd'} in the target."
        raise Skip(Missing.NOT_CONFIGURED, f"The spending cap cannot measure a {kind}", remedy)


def enforce_cap(cap: Spending | None, ledger: Ledger) -> None:
    if cap is None:
        return
    cost = spent(ledger)
    for key, limit, used in (
        ("max_usd", cap.max_usd, cost.usd),
        ("max_gpu_hours", cap.max_gpu_hours, cost.gpu_hours),
    ):
        if limit is not None and used >= limit:
            message = f"Stopped at the spending cap: {used:.4g} used of spending.{key} = {limit:g}."
            raise Inconclusive(message, code="spending_cap")
