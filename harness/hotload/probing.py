"""What the probes of both kinds of vendor share."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from harness.core.capabilities import Capability, Need, present, skipped, unknown
from harness.core.clients.http import ApiError
from harness.core.clients.retry import retrying
from harness.core.errors import Inconclusive, Skip

T = TypeVar("T")
_PATIENCE = 5.0
CALL_IT_DISPOSABLE = (
    "Set hotload.deployment.disposable to true if cases may replace its weights and break it."
)


def briefly(call: Callable[[], T]) -> T:
    """Many quick tries get through a flaky way to the server, and are soon over with a dead one."""

    def again(error: ApiError, tries: int, seconds: float) -> bool:
        return error.transient and tries < 9 and seconds + (error.retry_after or 0) < _PATIENCE

    return retrying(ApiError, again, first_pause=0.001)(call)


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
