"""Training jobs as a case sees them: prepared, entered in the ledger, and followed."""

from harness.provider.jobs.factory import Jobs
from harness.provider.jobs.job import GpuJob, output_of

__all__ = ["GpuJob", "Jobs", "output_of"]
