"""What the probes of both kinds of vendor share."""

from collections.abc import Callable
from typing import TypeVar

from harness.core.clients.http import ApiError
from harness.core.clients.retry import retrying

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
