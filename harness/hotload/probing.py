"""What the probes of both kinds of vendor share."""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from harness.core.capabilities import Capability, Need
from harness.core.clients.http import ApiError, retrying

T = TypeVar("T")
_PATIENCE = 5.0


def briefly(call: Callable[[], T]) -> T:
    """Many quick tries get through a flaky way to the server, and are soon over with a dead one."""
    until = time.monotonic() + _PATIENCE

    def worth_it(error: BaseException) -> bool:
        transient = isinstance(error, ApiError) and error.transient
        return transient and time.monotonic() + (getattr(error, "retry_after", 0) or 0) < until

    return retrying(worth_it, attempts=9, first_pause=0.001)(call)


def same_as(need: Need, other: Capability) -> Capability:
    return replace(other, name=str(need), version=None)
