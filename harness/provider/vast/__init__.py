"""Vast.ai."""

from harness.provider.vast.provider import Vast

__all__ = ["Vast"]
