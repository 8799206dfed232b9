"""GPU providers behind one contract. These are the names that a provider in another package needs."""

from harness.provider.interface.base import BaseProvider
from harness.provider.interface.context import Context
from harness.provider.interface.contract import (
    Cause,
    GpuClass,
    GpuResource,
    Handle,
    JobProgress,
    JobState,
    PollResult,
    PostedBill,
    Provider,
    Rate,
    Status,
    Workers,
)
from harness.provider.interface.spec import JobSpec

# Their released names.
Resource, State = GpuResource, JobState

__all__ = [
    "BaseProvider",
    "Cause",
    "Context",
    "GpuClass",
    "GpuResource",
    "Handle",
    "JobProgress",
    "JobSpec",
    "JobState",
    "PollResult",
    "PostedBill",
    "Provider",
    "Rate",
    "Resource",
    "State",
    "Status",
    "Workers",
]
