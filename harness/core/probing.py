"""Turns a check that may raise into a finding."""

from collections.abc import Callable
from dataclasses import replace

from harness.core.capabilities import Capability, Need, present, skipped, unknown
from harness.core.errors import Inconclusive, Skip


def probed(need: Need, check: Callable[[], str | Capability]) -> Capability:
    """`check` gives the evidence that a need is met, or a finding, which may be that of another need.

    It raises a Skip for what is absent, and an Inconclusive where it cannot tell.
    """
    try:
        found = check()
    except Skip as skip:
        return skipped(need, skip)
    except Inconclusive as error:
        return unknown(need, str(error))
    if isinstance(found, str):
        return present(need, found)
    return found if found.name == need else replace(found, name=str(need), version=None)
