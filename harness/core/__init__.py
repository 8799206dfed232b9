"""What every case and driver builds on. This package imports nothing else of the harness."""

from harness.core.capabilities import Need
from harness.core.cases.catalog import case
from harness.core.errors import Failure, Inconclusive, Missing, Skip, UsageError
from harness.core.timeline import assumed, attach, expect, not_checked, note, record, record_data, step

__all__ = [
    "Failure",
    "Inconclusive",
    "Missing",
    "Need",
    "Skip",
    "UsageError",
    "assumed",
    "attach",
    "case",
    "expect",
    "not_checked",
    "note",
    "record",
    "record_data",
    "step",
]
