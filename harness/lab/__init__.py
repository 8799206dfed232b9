"""The local platform: a real cluster, a real object store and stand-ins for hosted services."""

from harness.lab.lab import Lab, PartStatus
from harness.lab.supervisor.part import PARTS, STACKS, PartContext, Say, Started

__all__ = ["PARTS", "STACKS", "Lab", "PartContext", "PartStatus", "Say", "Started"]
