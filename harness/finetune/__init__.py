"""Hosted fine-tuning: what the cases do with a run, whichever vendor hosts it."""

from harness.finetune.service import Finetune
from harness.finetune.vendors.prime.cli_under_test import CliUnderTest
from harness.finetune.vendors.prime.recording_proxy import ProxyReply

__all__ = ["CliUnderTest", "Finetune", "ProxyReply"]
