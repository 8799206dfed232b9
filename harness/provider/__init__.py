"""GPU providers behind one contract. These are the names that a provider in another package needs."""

from harness.provider.base import BaseProvider
from harness.provider.context import Context
from harness.provider.contract import (
    Cause,
    GpuClass,
    Handle,
    PollResult,
    Provider,
    Rate,
    Resource,
    State,
    Status,
)
from harness.provider.spec import JobSpec

__all__ = [
    "BaseProvider",
    "Cause",
    "Context",
    "GpuClass",
    "Handle",
    "JobSpec",
    "PollResult",
    "Provider",
    "Rate",
    "Resource",
    "State",
    "Status",
]
