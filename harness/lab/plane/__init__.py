"""The private control plane of `check` and `plan`: only the programs that decide, for one command."""

from harness.lab.plane.plane import PrivatePlane

__all__ = ["PrivatePlane"]
