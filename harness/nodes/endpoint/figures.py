"""What the replies to a load come to, and whether that is within the target's limits."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

from harness.core import Failure, Inconclusive, not_checked
from harness.core.support.units import amount, told_apart
from harness.core.target.endpoint import EndpointSection
from harness.nodes.endpoint.load import TimedReply

_ENOUGH_TOKENS = 8  # to tell a burst from a stream
_FASTEST_TOKEN = 0.0005
_BURST = 0.05  # of a reply's time
_NEARLY_ALL = 0.9


def percentile(values: Sequence[float], percent: float) -> float:
    """The nearest rank, so that it is a value that was seen."""
    return sorted(values)[math.ceil(len(values) * percent / 100) - 1] if values else 0


def _gaps(reply: TimedReply) -> list[float]:
    return [later - earlier for earlier, later in pairwise(reply.pieces)]


def _came_at_once(reply: TimedReply) -> bool:
    """Faster than any engine makes tokens, and after a wait that was nearly all of the reply's time."""
    span = reply.pieces[-1] - reply.pieces[0]
    return span < _FASTEST_TOKEN * reply.tokens and span < _BURST * reply.pieces[-1]


class LoadFigures:
    """What a load came to. Times are in seconds, from when each request was due.

    `sent` and `lost` count requests, and `client_lag` is the most that the client fell behind. `first_token`
    and `between_tokens` are at the target's percentile, `per_token` is a median, and `longest_gap` is between
    any two tokens. `tokens_a_second` is of all replies, and `goodput` is the requests a second that kept both
    limits.
    """

    def __init__(self, settings: EndpointSection, replies: Sequence[TimedReply], client_lag: float) -> None:
        self._settings = settings
        self._lost = Counter(reply.lost for reply in replies if reply.lost)
        # Where others like it were answered, a 404 or a 422 comes from one replica, and not from the target.
        answered = any(not reply.lost for reply in replies)
        self._all_refused = all(
            reply.refused and not (answered and reply.status in (404, 422)) for reply in replies if reply.lost
        )
        self._texts = texts = [reply for reply in replies if not reply.lost]
        gaps = [gap for reply in texts for gap in _gaps(reply)]
        paces = [(r.pieces[-1] - r.pieces[0]) / (r.tokens - 1) for r in texts if r.tokens > 1]
        span = max(len(replies) / settings.rate, *(r.due + r.seconds - replies[0].due for r in replies))
        self.sent, self.lost, self.client_lag = len(replies), self._lost.total(), client_lag
        self.first_token = percentile([reply.pieces[0] for reply in texts], settings.percentile)
        self.between_tokens = percentile(gaps, settings.percentile)
        self.longest_gap = max(gaps, default=0)
        self.per_token = percentile(paces, 50)
        self.tokens_a_second = sum(reply.tokens for reply in texts) / span
        self.goodput = sum(map(self._is_good, texts)) / span

    def _is_good(self, reply: TimedReply) -> bool:
        first, between = self._settings.first_token or math.inf, self._settings.between_tokens or math.inf
        return reply.pieces[0] <= first and percentile(_gaps(reply), self._settings.percentile) <= between

    def expect_none_lost(self) -> None:
        """Fail if a request got an error, was cut short or timed out. If all those were refusals, it errs."""
        causes = "; ".join(f"{count} times {cause}" for cause, count in self._lost.most_common(3))
        if self._lost and self._all_refused:
            raise Inconclusive(
                f"The endpoint refuses these requests. Check the target's `endpoint`: {causes}"
            )
        if "Too many open files" in causes:
            raise Inconclusive("This client ran out of sockets. Raise `ulimit -n`.", code="runner_stalled")
        if self._lost:
            raise Failure(
                f"{self.lost} of {self.sent} requests were lost: {causes}", expected=0, observed=self.lost
            )

    def expect_streamed(self) -> None:
        """Fail if nearly every reply came in one burst, as from a proxy that buffers."""
        long = [reply for reply in self._texts if reply.tokens >= _ENOUGH_TOKENS]
        if not any(reply.tokens > 1 for reply in self._texts):
            raise Inconclusive("No reply held two tokens. Try `endpoint.extra_body: {ignore_eos: true}`.")
        if not long:
            not_checked("That replies are streamed", f"None had {_ENOUGH_TOKENS} tokens")
        elif (buffered := sum(map(_came_at_once, long))) >= _NEARLY_ALL * len(long):
            message = f"{buffered} of {len(long)} replies came all at once: something on the way buffers them"
            raise Failure(message, expected="tokens as they are made", observed="whole replies")

    def expect_within(self, key: Literal["first_token", "between_tokens"]) -> None:
        """Fail if the figure is above its limit under `endpoint`. With none it is listed as not checked."""
        seen, limit = getattr(self, key), getattr(self._settings, key)
        if limit is None:
            what = "to the first token" if key == "first_token" else "between tokens"
            not_checked(f"The time {what}", f"Set endpoint.{key}")
        elif seen - self.client_lag > limit:
            observed, expected = told_apart(seen, limit, "s")
            message = f"At percentile {self._settings.percentile:g} it is {observed}, above endpoint.{key}"
            raise Failure(message, expected=f"at most {expected}", observed=observed)
        elif seen > limit:
            raise Inconclusive(
                f"This client fell {amount(self.client_lag, 's')} behind, which may be why endpoint.{key} was "
                "missed. Run it from a machine that is less busy, or lower endpoint.rate.",
                code="runner_stalled",
            )
