"""The local platform: a real cluster, a real object store and stand-ins for hosted services."""

from harness.lab.lab import Lab
from harness.lab.supervisor.components import AddOn, Part
from harness.lab.supervisor.part import Started

__all__ = ["AddOn", "Lab", "Part", "Started"]
