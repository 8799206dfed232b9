"""How a failed call is tried again, for the cluster and for hosted APIs alike."""

import random
import time
from collections.abc import Callable, Mapping
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar

from tenacity import RetryCallState, Retrying, retry_if_exception_type

from harness.core.errors import Inconclusive

_LONGEST_PAUSE = 60.0


class CallError(Inconclusive):
    """A call did not succeed. `status` is None if no usable reply came, so the server may or may not have acted."""

    def __init__(self, message: str, status: int | None, retry_after: float | None) -> None:
        super().__init__(message, code="credentials" if status in (401, 403) else "api")
        self.status = status
        self.retry_after = retry_after


E = TypeVar("E", bound=CallError)


def retry_after(headers: Mapping[str, str]) -> float | None:
    """Seconds that the server asks for. A date is read against the server's own clock."""
    value = headers.get("retry-after", "").strip()
    try:
        if value.replace(".", "", 1).isdigit():
            return float(value)
        now = parsedate_to_datetime(headers["date"]).timestamp() if "date" in headers else time.time()
        return max(0.0, parsedate_to_datetime(value).timestamp() - now)
    except ValueError:
        return None


def retrying(
    errors: type[E], again: Callable[[E, int, float], bool], first_pause: float = 0.1, ceiling: float = 8
) -> Retrying:
    """Pauses double up to `ceiling`, with jitter, and are at least what the server asks for, up to a minute.

    `again` is asked after each of `errors`, with the tries and the seconds so far.
    """

    def error_of(state: RetryCallState) -> Any:
        return state.outcome and state.outcome.exception()

    def is_over(state: RetryCallState) -> bool:
        return not again(error_of(state), state.attempt_number, state.seconds_since_start or 0)

    def pause(state: RetryCallState) -> float:
        backoff = min(first_pause * 2.0 ** min(state.attempt_number - 1, 32), ceiling) * random.uniform(
            0.5, 1
        )
        return min(max(error_of(state).retry_after or 0.0, backoff), _LONGEST_PAUSE)

    return Retrying(retry=retry_if_exception_type(errors), stop=is_over, wait=pause, reraise=True)
