"""GPU providers behind one contract: what a case takes, and what a provider in another package builds on."""

from harness.provider.checks.account import ProviderAccount
from harness.provider.interface.base import BaseProvider
from harness.provider.interface.context import Context
from harness.provider.interface.contract import (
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
from harness.provider.interface.spec import JobSpec
from harness.provider.jobs import Jobs

__all__ = [
    "BaseProvider",
    "Cause",
    "Context",
    "GpuClass",
    "Handle",
    "JobSpec",
    "Jobs",
    "PollResult",
    "Provider",
    "ProviderAccount",
    "Rate",
    "Resource",
    "State",
    "Status",
]
