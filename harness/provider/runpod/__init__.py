"""RunPod serverless."""

from harness.provider.runpod.provider import RunPod

__all__ = ["RunPod"]
