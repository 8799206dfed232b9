"""Training jobs as a case sees them: prepared, entered in the ledger, and followed."""

from harness.provider.jobs.factory import Jobs
from harness.provider.jobs.job import GpuJob

__all__ = ["GpuJob", "Jobs"]
