"""The target file: what is under test, and the policy to judge it by."""

from harness.core.target.load import load_target
from harness.core.target.model import Target

__all__ = ["Target", "load_target"]
