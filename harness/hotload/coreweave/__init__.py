"""CoreWeave Dedicated Inference."""

from harness.hotload.coreweave.service import CoreWeave

__all__ = ["CoreWeave"]
