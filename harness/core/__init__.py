"""What every case and driver builds on. This package imports nothing else of the harness."""

from harness.core.capabilities import Capability, Need, absent, present
from harness.core.cases.catalog import case
from harness.core.cases.footprint import declares
from harness.core.errors import Failure, Inconclusive, Missing, Skip, UsageError
from harness.core.run import CaseRun
from harness.core.support.nested import dig
from harness.core.target import Target
from harness.core.target.fields import Section
from harness.core.timeline import assumed, attach, expect, not_checked, note, record, record_data, step

__all__ = [
    "Capability",
    "CaseRun",
    "Failure",
    "Inconclusive",
    "Missing",
    "Need",
    "Section",
    "Skip",
    "Target",
    "UsageError",
    "absent",
    "assumed",
    "attach",
    "case",
    "declares",
    "dig",
    "expect",
    "not_checked",
    "note",
    "present",
    "record",
    "record_data",
    "step",
]
