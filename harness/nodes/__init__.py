"""Accepting hardware: measuring every node, judging it by its limits or its peers, and naming the bad one."""

from harness.nodes.endpoint.fixture import Endpoint
from harness.nodes.hardware import Hardware

__all__ = ["Endpoint", "Hardware"]
