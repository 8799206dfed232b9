"""The platform's time. Leases and expiry go by it, so that runners need not agree on theirs."""

import time
from contextlib import suppress
from email.utils import parsedate_to_datetime

_ROUNDING = 2  # a Date header is cut to whole seconds


class ServerClock:
    """It follows the `Date` of the latest reply, and is the runner's own until there is one."""

    def __init__(self) -> None:
        self.skew = 0.0

    def now(self) -> float:
        return time.time() + self.skew

    def read(self, date: str | None) -> None:
        with suppress(ValueError):
            skew = parsedate_to_datetime(date or "").timestamp() - time.time()
            self.skew = skew if abs(skew) > _ROUNDING else 0


# Of whichever hosted API this process last heard from, since a case and a listing each talk to one.
HOSTED = ServerClock()
